-- Pauses sale $1. If $2, also holds expiry; an existing hold keeps its start time.
UPDATE sales
SET paused = true, expiry_held_at = coalesce(expiry_held_at, CASE WHEN $2 THEN now() END)
WHERE number = $1
