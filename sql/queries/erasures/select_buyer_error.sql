-- Why buyer $1 cannot be erased; no row if they can.
SELECT 'a sale is stopped after a data loss; run `seckill sale recover ' || name || '` first' AS error
FROM data_losses
UNION ALL
SELECT 'their order ' || id || ' is ' || state FROM orders
WHERE id = ANY (find_buyer_orders($1)) AND state IN ('unpaid', 'waiting')
UNION ALL
SELECT 'their order ' || order_id || ' has a payment that is due a refund' FROM payments
WHERE order_id = ANY (find_buyer_orders($1)) AND status IN ('refund_due', 'pending')
LIMIT 1
