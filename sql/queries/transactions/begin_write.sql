-- SET LOCAL, because behind PgBouncer the next transaction may run in another session.
BEGIN ISOLATION LEVEL READ COMMITTED;
-- This release's data format; see migration 005. Raise it together with a new migration.
SET LOCAL seckill.format_version = 2;
SET LOCAL idle_in_transaction_session_timeout = '5s';
SET LOCAL lock_timeout = '8s';
-- Every statement here looks rows up by key, in tables that outgrow their statistics in seconds.
SET LOCAL enable_seqscan = off;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL jit = off;
-- Marks the session for workers/terminate_frozen.sql. The key is "seck" in ASCII, and is no sale.
SELECT pg_advisory_xact_lock_shared(1936024427, 0);
-- A message is acknowledged after the commit, which must therefore be on disk.
SELECT set_config('synchronous_commit', 'on', true)
WHERE current_setting('synchronous_commit') = 'off'
