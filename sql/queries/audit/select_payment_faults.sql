-- The orders of sale $1 that disagree with their payments. A free order needs none.
WITH accepted AS (
    SELECT order_id FROM payments
    WHERE status = 'accepted' AND order_id >= first_order_id($1) AND order_id < first_order_id($1 + 1)
), refunds AS (
    SELECT * FROM order_refunds
    WHERE order_id >= first_order_id($1) AND order_id < first_order_id($1 + 1)
)
SELECT id, detail
FROM orders
LEFT JOIN accepted ON accepted.order_id = id
LEFT JOIN refunds ON refunds.order_id = id,
LATERAL (SELECT CASE
    WHEN state = 'paid' AND amount > 0 AND accepted.order_id IS NULL
        THEN 'is paid, but has no accepted payment'
    WHEN state <> 'paid' AND accepted.order_id IS NOT NULL
        THEN 'has an accepted payment, but is ' || state
    WHEN (orders.refunded, orders.is_refund_due)
            <> (coalesce(refunds.refunded, 0), coalesce(refunds.is_refund_due, false))
        THEN 'shows other refunds than its payments have'
    END AS detail) AS fault
WHERE id >= first_order_id($1) AND id < first_order_id($1 + 1) AND detail IS NOT NULL
