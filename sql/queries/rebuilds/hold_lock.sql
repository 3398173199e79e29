-- Held while epoch $2 of sale $1 loads. The timeout releases it if the loader freezes.
SELECT set_config('idle_in_transaction_session_timeout', '5s', true), pg_advisory_xact_lock($1, $2),
    pg_advisory_xact_lock_shared(1936024427, 0) -- the marker of transactions/begin_write.sql
