-- Sale $1 as an operator sees it: one row for each item. sales.* includes every setting's column.
SELECT sales.*, items.unpaid, items.paid, items.drawn_stock,
       coalesce(items.wanted_stock, items.stock) AS target_stock,
       expiry_held_at IS NOT NULL AS is_expiry_held,
       step = 'open' AND epoch > stale_epoch AS is_built,
       step IN ('retiring', 'retired') AND epoch > stale_epoch AS is_retired,
       now() AS now
FROM sales JOIN items ON items.sale = sales.number
WHERE number = $1
ORDER BY items.item
