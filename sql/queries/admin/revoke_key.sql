-- Revokes key $1. Returns no row if there is none.
UPDATE admin_keys SET revoked_at = coalesce(revoked_at, now()) WHERE name = $1 RETURNING name
