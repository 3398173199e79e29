-- The live orders of each buyer $2 in sale $1.
SELECT id, buyer, state, item, quantity, attempt, amount, created_at, pay_by, rank,
    withdrawal_count, refunded, is_refund_due, pay_url, written_off, sequence,
    line_items, line_quantities, line_amounts
FROM unnest($1, $2) AS input (sale, buyer) JOIN orders USING (sale, buyer)
WHERE closed_at IS NULL
