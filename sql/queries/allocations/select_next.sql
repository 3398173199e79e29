-- The first waiting orders of sale $1 whose watched line is within an item's free units, in rank order.
-- Each row of the arrays has the sale, an item, its free units, the exclusive bounds of the rank
-- and the maximum row count. Only the item and its free units differ between rows.
SELECT orders.* FROM (
    SELECT DISTINCT line.rank, order_id
    FROM unnest($1, $2, $3, $4, $5, $6) AS input (sale, item, free, above, below, row_count),
        generate_series(1, (SELECT max(quantity) FROM waiting_lines
                            WHERE sale = input.sale AND item = input.item AND is_watched
                                AND quantity <= input.free)) AS quantities (quantity),
        LATERAL (SELECT rank, order_id FROM waiting_lines
                 WHERE sale = input.sale AND item = input.item AND quantity = quantities.quantity
                     AND is_watched AND rank > input.above AND rank < input.below
                 ORDER BY rank LIMIT input.row_count) AS line
    ORDER BY line.rank LIMIT ($6)[1]
) AS next, LATERAL (SELECT * FROM orders WHERE id = order_id LIMIT 1) AS orders
ORDER BY next.rank
