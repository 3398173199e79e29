-- Moves epoch $2 of sale $1 from step $3 to $4. Returns no row if another process did so first.
UPDATE sales SET step = $4::sale_step, step_at = now(),
    oldest_epoch = CASE WHEN $4 = 'open' THEN epoch ELSE oldest_epoch END
WHERE number = $1 AND epoch = $2 AND step = $3::sale_step
    AND ($4 <> 'loading' OR coalesce(load_after <= now(), true))
RETURNING true
