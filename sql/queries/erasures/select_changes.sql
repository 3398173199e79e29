-- Locks the next rows after change $2 of sale $1, up to sale $3, that contain the bytes $4 and were
-- made by the time $5. A null $4 or $5 is no condition.
SELECT sale, number, payload FROM changes
WHERE (sale, number) > ($1, $2) AND sale <= $3
    AND ($4 IS NULL OR position($4 IN payload) > 0) AND ($5 IS NULL OR made_at <= $5)
ORDER BY sale, number LIMIT 32 FOR UPDATE
