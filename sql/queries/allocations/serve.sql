-- Gives the waiting orders $1 their units, to be paid by $2. A free order is paid at $3.
UPDATE orders SET pay_by = input.pay_by, paid_at = input.paid_at,
    state = CASE WHEN input.paid_at IS NULL THEN 'unpaid' ELSE 'paid' END::order_state
FROM unnest($1, $2, $3) AS input (id, pay_by, paid_at)
WHERE orders.id = input.id
