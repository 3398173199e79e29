-- Has the next barrier lower the stock of item $2 of sale $1 by $3 units.
UPDATE items SET wanted_stock = greatest(0, coalesce(wanted_stock, stock) - units)
FROM unnest($1, $2, $3) AS input (sale, item, units)
WHERE items.sale = input.sale AND items.item = input.item
