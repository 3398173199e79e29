SELECT provider, id, order_id, status, reason, dispute, amount, subtotal, currency, refunded
FROM payments WHERE provider = $1 AND id = $2
