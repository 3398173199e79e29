-- Session $1 was abandoned $2 ms ago. Returns true if its commit still waits for a standby, and
-- otherwise terminates it. Terminating that wait would expose a commit that no standby has.
SELECT CASE WHEN wait_event = 'SyncRep' THEN true WHEN pg_terminate_backend(pid) THEN false END
FROM pg_stat_activity
WHERE pid = $1 AND usename = current_user AND datname = current_database()
    AND application_name = current_setting('application_name')
    AND backend_start < now() - $2 * interval '1 ms'
