INSERT INTO payments (provider, id, sale, order_id, status, reason, dispute, amount, subtotal,
    currency, refunded, refunds, received_at, updated_at)
SELECT provider, id, sale, order_id, status::payment_status, reason::payment_reason,
    dispute::dispute_state, amount, subtotal, currency, refunded, refunds,
    coalesce(received_at, now()), now()
FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) AS input (provider, id, sale,
    order_id, status, reason, dispute, amount, subtotal, currency, refunded, refunds, received_at)
