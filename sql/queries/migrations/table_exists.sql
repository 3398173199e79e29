SELECT to_regclass('seckill_migrations') IS NOT NULL
