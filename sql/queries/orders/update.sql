UPDATE orders SET state = given.state::order_state,
    paid_at = coalesce(orders.paid_at, given.paid_at), closed_at = given.closed_at,
    written_off = given.written_off, rank = given.rank
FROM unnest($1, $2, $3, $4, $5, $6) AS given (id, state, paid_at, closed_at, written_off, rank)
WHERE orders.id = given.id
