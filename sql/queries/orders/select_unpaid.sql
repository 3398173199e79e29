SELECT id, buyer, state, item, quantity, attempt, amount, created_at, pay_by, rank,
    withdrawal_count, refunded, is_refund_due, pay_url, written_off, sequence,
    line_items, line_quantities, line_amounts
FROM orders
WHERE sale = $1 AND state = 'unpaid'
