-- Makes $2 the current epoch of sale $1. A first epoch has nothing to close, so it skips the
-- barrier unless a stock reduction is pending.
UPDATE sales SET epoch = $2, step_at = now(),
    step = CASE WHEN epoch = 0 AND NOT lowering THEN 'barrier' ELSE 'closing' END::sale_step,
    barrier_epoch = CASE WHEN epoch = 0 AND NOT lowering THEN $2 ELSE barrier_epoch END
FROM (SELECT count(wanted_stock) > 0 FROM items WHERE sale = $1) AS stock (lowering)
WHERE number = $1 AND epoch <= stale_epoch AND $2 > stale_epoch
RETURNING true
