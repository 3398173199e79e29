-- Moves the cursor of endpoint $1 and sale $2 to event $3. Returns no row if there is no such event.
INSERT INTO webhook_cursors (endpoint, sale, change, event)
SELECT $1, sale, coalesce((SELECT number FROM changes WHERE sale = $2 AND last_event > $3
                           ORDER BY number LIMIT 1), last_change), $3
FROM logs WHERE sale = $2 AND last_event >= $3
ON CONFLICT (endpoint, sale) DO UPDATE
SET change = excluded.change, event = excluded.event, is_replayed = true
RETURNING sale
