-- Marks the unpaid orders of the sale named $1 as paid, if Redis had them so. A manual payment
-- stands in for each lost one, because a paid order must have an accepted payment.
WITH paid AS (
    UPDATE orders SET state = 'paid', paid_at = now()
    FROM recovered_orders AS recovered
    WHERE name = $1 AND orders.id = recovered.id AND recovered.state = 'paid'
        AND orders.state = 'unpaid'
    RETURNING orders.id, sale, amount
)
INSERT INTO payments (provider, id, sale, order_id, status, reason, amount, currency, refunded,
    received_at, updated_at)
SELECT 'manual', 'recovered:' || id, sale, id, 'accepted', 'in_time', amount, currency, 0, now(), now()
FROM paid JOIN sales ON number = sale
