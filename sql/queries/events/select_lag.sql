-- The age in milliseconds of the oldest event that the broker has not confirmed, or zero.
SELECT greatest(extract(epoch FROM now() - min(next.made_at)) * 1000, 0)::bigint
FROM event_cursors JOIN logs USING (sale)
CROSS JOIN LATERAL (
    SELECT made_at FROM changes
    WHERE changes.sale = event_cursors.sale AND changes.number >= event_cursors.change
        AND changes.last_event > event_cursors.event
    ORDER BY changes.number LIMIT 1
) AS next
WHERE logs.last_event > event_cursors.event
