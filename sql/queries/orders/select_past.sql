-- The closed orders of sale $1, each buyer's latest last. An order that could never be paid shares
-- its attempt number with the next.
SELECT id, buyer, state, item, quantity, attempt, amount, created_at, pay_by, rank,
    withdrawal_count, refunded, is_refund_due, pay_url, written_off, sequence,
    line_items, line_quantities, line_amounts
FROM orders
WHERE id >= first_order_id($1) AND id < first_order_id($1 + 1) AND closed_at IS NOT NULL
ORDER BY attempt, withdrawal_count, pay_by IS NOT NULL, id
