-- Stores key $1 with digest $2; $3: it may write. Returns no row if the name is in use.
INSERT INTO admin_keys (name, digest, can_write) VALUES ($1, $2, $3)
ON CONFLICT (name) DO NOTHING
RETURNING name
