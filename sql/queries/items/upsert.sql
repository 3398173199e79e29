-- Inserts or updates the items of one sale, given as arrays. A lower stock is only recorded in
-- wanted_stock, for the next barrier to apply, since Redis may have reserved those units.
WITH input (sale, item, name, price, stock, is_stock_given, order_limit, group_name) AS (
    SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8)
), changed AS (
    UPDATE items
    SET name = input.name, price = input.price,
        order_limit = input.order_limit, group_name = input.group_name,
        stock = greatest(items.stock, input.stock),
        wanted_stock = CASE WHEN NOT input.is_stock_given THEN items.wanted_stock
                            WHEN input.stock < items.stock THEN input.stock END
    FROM input WHERE items.sale = input.sale AND items.item = input.item
    RETURNING items.item
)
INSERT INTO items (sale, item, name, price, stock, order_limit, group_name)
SELECT sale, item, name, price, stock, order_limit, group_name
FROM input WHERE item NOT IN (SELECT item FROM changed)
