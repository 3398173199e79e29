-- Keeps sale $1 from being loaded into Redis for the next $2 ms. Returns whether its rebuild has
-- passed the barrier, and its epoch.
UPDATE sales SET load_after = now() + $2 * interval '1 ms' WHERE number = $1
RETURNING step = 'barrier' AND epoch > stale_epoch AND barrier_epoch >= epoch AS is_at_barrier, epoch
