-- The unmatched payments whose order id, and the payments whose late reservation's id, is in a
-- range from $1 to $2.
SELECT provider, id, sale, order_id, status, reason, dispute, amount, subtotal, currency, refunded,
    refunds, received_at, reservation
FROM unnest($1, $2) AS ranges (lowest, highest), LATERAL (
    SELECT *, NULL::text AS reservation FROM payments
    WHERE status = 'unmatched' AND reason = 'unmatched' AND order_id BETWEEN lowest AND highest
    UNION ALL
    SELECT payments.*, late.id FROM late_reservations AS late
        JOIN payments ON payments.provider = late.provider AND payments.id = late.payment
    WHERE late.id BETWEEN lowest AND highest
) AS matches
ORDER BY received_at
