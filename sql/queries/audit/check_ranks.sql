-- Counts what contradicts the ranks of sale $1. $2 is SK_RANK_UNDRAWN.
WITH ranked AS MATERIALIZED (
    SELECT rank, state, pay_by IS NOT NULL AS was_served, item IS NOT NULL AS is_single_line,
        generate_series(0, coalesce(cardinality(line_items), 1) - 1) AS line_index,
        unnest(coalesce(line_items, ARRAY[item])) AS item,
        unnest(coalesce(line_quantities, ARRAY[quantity])) AS quantity
    FROM orders
    WHERE id >= first_order_id($1) AND id < first_order_id($1 + 1) AND rank IS NOT NULL
), served AS MATERIALIZED (
    SELECT item, quantity, max(rank) AS last_rank FROM ranked WHERE was_served
    GROUP BY item, quantity
), stored AS (
    SELECT count(*) FILTER (WHERE rank <= $2 AND line_index = 0) AS entry_count,
        count(*) FILTER (WHERE rank > $2 AND line_index = 0) AS arrival_count,
        count(*) FILTER (WHERE state = 'waiting') AS waiting_line_count,
        count(*) FILTER (WHERE state = 'waiting' AND rank <> $2) AS ranked_line_count
    FROM ranked
)
SELECT waiting_line_count,
    -- Ranks that were given out and have no order, and waiting orders that allocation cannot find.
    abs(coalesce(allocations.entry_count - stored.entry_count, 0))
        + abs(last_rank - $2 - arrival_count)
        + abs(ranked_line_count - (SELECT count(*) FROM waiting_lines WHERE sale = $1)) AS lost_count,
    -- The units that served a later order would have served this one, if it needs no others.
    (SELECT count(*) FROM ranked WHERE state = 'waiting' AND is_single_line AND EXISTS (
        SELECT FROM served
        WHERE item = ranked.item AND quantity >= ranked.quantity AND last_rank > ranked.rank)
    ) AS overtaken_count
FROM allocations, stored
WHERE sale = $1
