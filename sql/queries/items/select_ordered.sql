-- The items of sale $1 that any order names, in whatever state.
SELECT DISTINCT item FROM order_lines WHERE id >= first_order_id($1) AND id < first_order_id($1 + 1)
