-- Whether the current epoch of sale $1 is being loaded into Redis.
SELECT step = 'loading' AND epoch > stale_epoch FROM sales WHERE number = $1
