-- Counts the payments of provider $1 for order $2 that have been returned or dismissed.
SELECT count(*) FROM payments
WHERE provider = $1 AND order_id = $2 AND status IN ('refunded', 'dismissed')
