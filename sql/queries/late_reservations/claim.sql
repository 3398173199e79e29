-- Up to $1 pending payments with their orders, sorted by sale. Each is due again in $2 ms. A sale
-- that is selling must be open in Redis.
WITH due AS MATERIALIZED (
    SELECT provider, id, epoch, is_selling
    FROM payments JOIN sales ON number = sale, LATERAL (
        SELECT NOT paused AND ended_at IS NULL AND coalesce(ends_at > now(), true) AS is_selling
    ) AS sale_state
    WHERE status = 'pending' AND coalesce(reserve_at <= now(), true)
        AND (NOT is_selling OR (step = 'open' AND epoch > stale_epoch))
    ORDER BY received_at LIMIT $1
    FOR UPDATE OF payments SKIP LOCKED
), claimed AS (
    UPDATE payments SET reserve_at = now() + $2 * interval '1 ms'
    FROM due WHERE payments.provider = due.provider AND payments.id = due.id
    RETURNING due.provider, due.id AS payment, order_id, received_at, epoch, is_selling
)
SELECT orders.*, provider, payment, epoch, is_selling
FROM claimed JOIN orders ON orders.id = order_id
ORDER BY sale, received_at
