-- The size of each expiry in $1, in that order; null if its row no longer exists.
SELECT (SELECT octet_length(orders) FROM expiries WHERE id = input.id) AS byte_count
FROM unnest($1) WITH ORDINALITY AS input (id, ordinal) ORDER BY ordinal
