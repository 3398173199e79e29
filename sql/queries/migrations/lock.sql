-- Serializes concurrent runs of `seckill migrate`, with no lock timeout.
SET LOCAL lock_timeout = 0;
SELECT pg_advisory_xact_lock(hashtext('seckill migrate'));
CREATE TABLE IF NOT EXISTS seckill_migrations (
    version integer PRIMARY KEY,
    name text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
)
