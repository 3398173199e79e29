-- Records the entries digest $2 and the entry count $3 of sale $1. Unless the randomness $4 is
-- null, also marks the sale as drawn. Returns a row only if that changes anything.
WITH published AS (
    UPDATE allocations SET entries_digest = $2, entry_count = $3,
        randomness = coalesce($4, randomness), drawn_at = CASE WHEN $4 IS NOT NULL THEN now() END
    WHERE sale = $1 AND drawn_at IS NULL AND (entries_digest IS NULL OR $4 IS NOT NULL)
    RETURNING drawn_at
), stocked AS (
    UPDATE items SET drawn_stock = coalesce(wanted_stock, stock) FROM published
    WHERE sale = $1 AND drawn_at IS NOT NULL
)
SELECT true FROM published
