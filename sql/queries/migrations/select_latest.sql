SELECT max(version) FROM seckill_migrations
