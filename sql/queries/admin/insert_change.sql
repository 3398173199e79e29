-- Records that key $1 sent method $2 to path $3 with body $4.
INSERT INTO admin_changes (key_name, method, path, body) VALUES ($1, $2, $3, $4) RETURNING id
