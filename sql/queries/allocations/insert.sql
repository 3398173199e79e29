-- Adds the row of ranked sale $1. $2 is a draw's seed, or null.
INSERT INTO allocations (sale, seed) VALUES ($1, $2)
