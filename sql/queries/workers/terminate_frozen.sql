-- No server timeout fires while a statement waits for its client, as when a worker freezes during
-- COPY. Terminates such sessions if they hold the marker lock of transactions/begin_write.sql.
SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity AS activity
WHERE usename = current_user AND datname = current_database()
    AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
    AND state_change < now() - interval '5 s'
    AND EXISTS (SELECT FROM pg_locks WHERE pid = activity.pid AND locktype = 'advisory'
                    AND classid = 1936024427 AND objid = 0 AND objsubid = 2)
