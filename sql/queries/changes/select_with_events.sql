-- The rows of sale $1, from number $2, with the next $4 events after seq $3, or 2048 of them.
SELECT number, payload, last_event, event_count, made_at FROM (
    SELECT *, min(last_event - event_count) OVER (ORDER BY number) AS first_seq
    FROM changes WHERE sale = $1 AND number >= $2 AND last_event > $3 AND event_count > 0
    ORDER BY number LIMIT 256
) AS next
WHERE last_event - event_count < greatest(first_seq, $3) + least($4, 2048)
ORDER BY number
