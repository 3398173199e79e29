-- Records the operator's randomness, $2, for the closed draw of sale $1.
UPDATE allocations SET randomness = $2 WHERE sale = $1
