SELECT provider, id, sale, order_id, status, reason, dispute, amount, subtotal, currency, refunded,
    refunds, received_at
FROM payments WHERE order_id = ANY ($1)
