SELECT id, sale, orders FROM unheld_expiries WHERE id = ANY ($1) ORDER BY id
