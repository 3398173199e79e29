-- Keeps those of Redis's orders that PostgreSQL does not have in the same state.
INSERT INTO recovered_orders (name, id, state, encoding)
SELECT * FROM unnest($1, $2, $3, $4) AS input (name, id, state, encoding)
WHERE state IS DISTINCT FROM (SELECT state::text FROM orders WHERE id = input.id)
ON CONFLICT DO NOTHING
