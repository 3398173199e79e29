SELECT provider, id, sale, order_id, status, reason, dispute, amount, subtotal, currency, refunded,
    refunds, received_at
FROM unnest($1, $2) AS input (provider, id) JOIN payments USING (provider, id)
FOR UPDATE OF payments
