-- The ranked sales in $1, with one row per item.
SELECT sale, gate, paused, draw_at, last_rank, clock_at, is_ranked, is_ended,
    item, waiting, waiting_units, lost
FROM allocation_states JOIN items USING (sale)
WHERE sale = ANY ($1)
ORDER BY sale, item
