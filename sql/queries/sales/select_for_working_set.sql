-- The sales in $1, with one row per item. Log 0 has no sale, so its columns are null.
SELECT logs.sale, last_change, epoch, barrier_epoch, currency, pay_within_ms, grace_ms,
    expiry_held_at IS NOT NULL AS expiry_held, step IN ('retiring', 'retired') AS retired,
    allocation <> 'instant' AS is_ranked, max_units,
    statement_timestamp() AS now, stock, wanted_stock, unpaid + paid AS allocated
FROM logs LEFT JOIN sales ON number = logs.sale LEFT JOIN items ON items.sale = logs.sale
WHERE logs.sale = ANY ($1)
ORDER BY logs.sale, item
