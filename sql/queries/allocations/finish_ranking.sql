-- Records that every entry of sale $1 has its drawn rank.
UPDATE allocations SET ranked_at = coalesce(ranked_at, now()) WHERE sale = $1
