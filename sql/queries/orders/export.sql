-- Orders, by sale and oldest first. Each of these is ignored if null: $1, a sale; $2, a state; $3,
-- the id to continue after; $4, the maximum row count; $5, an id; $6, a buyer.
SELECT id, sales.name AS sale, buyer, items.name AS item, state::text, quantity, amount, currency,
       attempt, orders.created_at, pay_by, paid_at, closed_at, refunded,
       CASE WHEN rank < 4294967296 THEN rank END AS draw_rank, -- below SK_RANK_UNDRAWN
       array_to_json(ARRAY(
           SELECT line FROM (
               SELECT (SELECT name FROM items WHERE sale = orders.sale AND item = line.item) AS item,
                   quantity, amount
               FROM unnest(coalesce(line_items, ARRAY[orders.item]),
                           coalesce(line_quantities, ARRAY[orders.quantity]),
                           coalesce(line_amounts, ARRAY[orders.amount]))
                   AS line (item, quantity, amount)) AS line)) AS lines
FROM orders
LEFT JOIN items USING (sale, item)
JOIN sales ON sales.number = orders.sale
WHERE ($1::integer IS NULL OR id >= first_order_id($1) AND id < first_order_id($1 + 1))
    AND ($2::text IS NULL OR state::text = $2)
    AND ($3::text IS NULL OR id > $3)
    AND ($5::text IS NULL OR id = $5)
    AND ($6::text IS NULL OR id = ANY ((SELECT find_buyer_orders($6))::text[]))
ORDER BY id
LIMIT $4
