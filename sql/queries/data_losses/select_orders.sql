-- The orders of the sale named $1 that PostgreSQL lacks, or whose payment or refund it lacks.
SELECT encoding, orders.state::text AS stored_state
FROM recovered_orders AS recovered LEFT JOIN orders USING (id)
WHERE name = $1 AND (orders.id IS NULL
    OR recovered.state = 'paid' AND orders.paid_at IS NULL
    OR recovered.state IN ('refunded', 'cancelled') AND orders.state = 'paid')
ORDER BY id
