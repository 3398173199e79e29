-- Payments, oldest first. Each of these is ignored if null: $1, a sale; $2, a status; $3 and $4, the
-- provider and id of the payment to continue after; $5, the maximum row count.
SELECT provider, payments.id AS payment, status::text, reason::text, payments.amount,
       payments.currency,
       CASE status WHEN 'refunded' THEN coalesce(payments.refunded, payments.amount)
           ELSE payments.refunded END AS refunded,
       sales.name AS sale, order_id AS "order", buyer, received_at, updated_at,
       coalesce(subtotal, payments.amount) AS subtotal, nullif(dispute, 'none')::text AS dispute
FROM payments
LEFT JOIN sales ON sales.number = payments.sale
LEFT JOIN orders ON orders.id = order_id
WHERE ($1::integer IS NULL OR payments.sale = $1)
    AND ($2::text IS NULL OR status::text = $2)
    AND ($3::text IS NULL OR (received_at, provider, payments.id) >
        (SELECT received_at, provider, id FROM payments WHERE provider = $3 AND id = $4))
ORDER BY received_at, provider, payments.id
LIMIT $5
