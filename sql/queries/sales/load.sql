-- Sale $1, with one row per item. The seed and the randomness are null until the draw.
SELECT last_change, last_event, epoch, sales.name, title, currency, pay_url, hidden, starts_at, ends_at,
    paused, ended_at IS NOT NULL AS ended, max_quantity, max_attempts, gate, token_ttl_ms,
    max_lines, max_units, order_limit, group_name,
    array_position(ARRAY['instant', 'queue', 'draw'], allocation) - 1 AS allocation,
    draw_at, draw_randomness = 'external' AS is_external, sha256(seed) AS commitment, entries_digest,
    CASE WHEN drawn_at IS NOT NULL THEN seed END AS seed,
    CASE WHEN drawn_at IS NOT NULL THEN randomness END AS randomness,
    waiting, lost, unpaid + paid + waiting_units AS live_units,
    eligible, early_access, early_starts_at,
    items.name AS item_name, price, stock, stock - unpaid - paid AS left_count, paid
FROM sales JOIN logs ON logs.sale = number JOIN items ON items.sale = number
LEFT JOIN allocations ON allocations.sale = number
WHERE number = $1
ORDER BY item
