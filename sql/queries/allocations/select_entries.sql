-- The entries of the draw of sale $1, as adjacent rows for each one's lines. $2 is SK_RANK_UNDRAWN.
SELECT id, line_index, item, quantity, rank < $2 AS is_ranked FROM order_lines
WHERE id >= first_order_id($1) AND id < first_order_id($1 + 1) AND rank <= $2
