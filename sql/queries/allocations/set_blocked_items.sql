-- Records that the waiting orders $1, which have several lines, lack units of the items $2.
UPDATE orders SET blocked_item = input.item
FROM unnest($1, $2) AS input (id, item)
WHERE orders.id = input.id AND coalesce(blocked_item, line_items[1]) <> input.item
