-- The ranked sales that have work for the allocator. $1 is a bit mask of the $2 queues, and
-- $3, unless it is null, the only sale to consider.
SELECT * FROM (
    SELECT sale, seed, randomness, entries_digest, now() AS now, next_at,
        -- A `clock` part is sent again after 5 s, so that a backlog is not filled with duplicates.
        next_at <= now() AND coalesce(
            clock_sent_at < next_at OR clock_sent_at < now() - interval '5 s', true) AS needs_clock,
        draw_at <= clock_at AND NOT is_ranked AND (is_drawn OR NOT is_ended)
            AND (entries_digest IS NULL OR randomness IS NOT NULL) AS needs_draw,
        EXISTS (
            SELECT FROM items WHERE items.sale = state.sale AND waiting > 0 AND (
                is_ended
                OR (SELECT max((SELECT max(quantity) FROM waiting_lines AS line
                                WHERE line.sale = items.sale AND line.item = items.item
                                    AND line.is_watched = kinds.is_watched))
                    FROM (VALUES (true), (false)) AS kinds (is_watched)) > stock - paid
                OR NOT paused AND (allocation = 'queue' OR is_ranked)
                    AND (SELECT min(quantity) FROM waiting_lines AS line
                         WHERE line.sale = items.sale AND line.item = items.item AND is_watched)
                        <= coalesce(wanted_stock, stock) - unpaid - paid)
        ) AS needs_allocation
    FROM allocation_states AS state,
        LATERAL (SELECT min(at) AS next_at FROM unnest(ARRAY[draw_at, ends_at]) AS at
                 WHERE at > coalesce(clock_at, '-infinity') AND NOT is_ended) AS next
    WHERE step <> 'retired' AND (1 << sale % $2) & $1 <> 0 AND ($3 IS NULL OR sale = $3)
) AS sales
WHERE needs_clock OR needs_draw OR needs_allocation
ORDER BY sale
