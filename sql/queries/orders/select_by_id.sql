SELECT id, buyer, state, item, quantity, attempt, amount, created_at, pay_by, rank,
    withdrawal_count, refunded, is_refund_due, pay_url, written_off, sequence,
    line_items, line_quantities, line_amounts
FROM unnest($1) AS given (id) JOIN orders USING (id)
