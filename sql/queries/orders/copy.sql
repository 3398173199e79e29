COPY orders (id, sale, item, buyer, state, quantity, attempt, amount, created_at, pay_by, paid_at,
    closed_at, written_off, rank, withdrawal_count, sequence,
    line_items, line_quantities, line_amounts)
FROM STDIN (FORMAT binary)
