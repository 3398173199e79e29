-- Up to $2 changes, newest first, before id $1 unless that is null.
SELECT id, made_at, key_name AS key, method, path, body, status FROM admin_changes
WHERE $1::bigint IS NULL OR id < $1
ORDER BY id DESC
LIMIT $2
