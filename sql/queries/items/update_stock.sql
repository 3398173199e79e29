-- Sets each item's stock. A wanted_stock of -1 is null.
UPDATE items SET stock = input.stock, wanted_stock = nullif(input.wanted_stock, -1)
FROM unnest($1, $2, $3, $4) AS input (sale, item, stock, wanted_stock)
WHERE items.sale = input.sale AND items.item = input.item
