-- Delays the next sweep of the expiries in $1, so that a backlog is not filled with duplicates.
UPDATE expiries SET sweep_at = now() + interval '10 s'
WHERE id = ANY (ARRAY(SELECT id FROM expiries WHERE id = ANY ($1) FOR UPDATE SKIP LOCKED))
