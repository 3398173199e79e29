INSERT INTO expiries (sale, due_at, sweep_at, orders) SELECT * FROM unnest($1, $2, $3, $4)
RETURNING sale, id
