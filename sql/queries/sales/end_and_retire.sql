-- Ends sale $1 and starts its retirement. No row during a rebuild.
UPDATE sales SET ended_at = least(ended_at, ends_at, now()), step_at = now(),
    step = CASE WHEN step = 'open' THEN 'retiring' ELSE step END
WHERE number = $1 AND epoch > stale_epoch AND step IN ('open', 'retiring', 'retired')
RETURNING true
