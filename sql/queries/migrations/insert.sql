-- Records that the migration with version $1 and name $2 has been applied.
INSERT INTO seckill_migrations (version, name) VALUES ($1, $2)
