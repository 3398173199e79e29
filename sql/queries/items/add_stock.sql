-- Adds $3 units to item $2 of sale $1.
UPDATE items SET stock = stock + units FROM unnest($1, $2, $3) AS input (sale, item, units)
WHERE items.sale = input.sale AND items.item = input.item
