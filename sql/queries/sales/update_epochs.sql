-- Records each sale's barrier epoch, and whether it needs a rebuild.
UPDATE sales SET barrier_epoch = greatest(sales.barrier_epoch, input.barrier_epoch),
    stale_epoch = CASE WHEN needs_rebuild THEN epoch ELSE stale_epoch END,
    step = CASE WHEN needs_rebuild AND step IN ('retiring', 'retired') THEN 'new' ELSE step END
FROM unnest($1, $2, $3) AS input (number, barrier_epoch, needs_rebuild)
WHERE sales.number = input.number
