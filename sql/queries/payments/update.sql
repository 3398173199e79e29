UPDATE payments SET sale = input.sale, order_id = input.order_id,
    status = input.status::payment_status, reason = input.reason::payment_reason,
    dispute = input.dispute::dispute_state, amount = input.amount, subtotal = input.subtotal,
    currency = input.currency, refunded = input.refunded, refunds = input.refunds,
    received_at = coalesce(input.received_at, now()), updated_at = now()
FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) AS input (provider, id, sale,
    order_id, status, reason, dispute, amount, subtotal, currency, refunded, refunds, received_at)
WHERE payments.provider = input.provider AND payments.id = input.id
