-- Records the latest rank by arrival, $2, and the clock, $3, of sale $1.
UPDATE allocations SET last_rank = $2, clock_at = $3 WHERE sale = $1
