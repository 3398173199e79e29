-- The orders of sale $1 in each state, and the time of the last payment among them.
SELECT state::text, count(*) AS order_count, max(paid_at) AS last_paid_at
FROM orders
WHERE id >= first_order_id($1) AND id < first_order_id($1 + 1)
GROUP BY state
