DELETE FROM expiries WHERE id = ANY ($1)
