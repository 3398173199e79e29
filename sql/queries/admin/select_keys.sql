-- Every key or, unless $1 is null, the valid key with that digest.
SELECT name, can_write, created_at, revoked_at FROM admin_keys
WHERE $1::bytea IS NULL OR (digest = $1 AND revoked_at IS NULL)
ORDER BY created_at, name
