-- Closes up to $3 waiting orders of sale $1 that can no longer be served, which is all of them if
-- the sale has ended ($2). The last ranks go first, in case stock is added before the rest.
WITH ranked AS MATERIALIZED (
    SELECT order_id FROM items, (VALUES (true), (false)) AS kinds (is_watched), LATERAL (
        SELECT order_id FROM waiting_lines AS line
        WHERE line.sale = items.sale AND line.item = items.item
            AND line.is_watched = kinds.is_watched
            AND quantity > CASE WHEN $2 THEN 0 ELSE stock - paid END
        ORDER BY quantity DESC, rank DESC LIMIT $3) AS line
    WHERE sale = $1 AND waiting > 0 LIMIT $3
), undrawn AS (
    SELECT id FROM orders
    WHERE $2 AND NOT EXISTS (SELECT FROM ranked)
        AND sale = $1 AND closed_at IS NULL AND state = 'waiting'
    ORDER BY buyer LIMIT $3
)
UPDATE orders SET state = 'lost', closed_at = $4
WHERE id = ANY (ARRAY(TABLE ranked UNION ALL TABLE undrawn))
RETURNING *
