-- The live orders of sale $1, with the columns that sk_order_read_row needs. $2 selects
-- those in the paid list, rather than those with a hold.
SELECT id, buyer, state, item, quantity, attempt, amount, created_at, pay_by, rank,
    withdrawal_count, refunded, is_refund_due, pay_url, written_off, sequence,
    line_items, line_quantities, line_amounts
FROM orders WHERE sale = $1 AND closed_at IS NULL AND (state = 'paid' AND sequence <> 0) = $2
