-- The drawn entries of sale $1, one row for each line, in rank order. $2 is SK_RANK_UNDRAWN.
SELECT rank, encode(sha256(convert_to(id, 'UTF8')), 'hex') AS entry, item, quantity
FROM order_lines
WHERE id >= first_order_id($1) AND id < first_order_id($1 + 1) AND rank < $2
ORDER BY rank, line_index
