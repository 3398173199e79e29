-- The sessions whose commit has been waiting for a synchronous standby for over 2 s.
SELECT count(*) FROM pg_stat_activity
WHERE wait_event = 'SyncRep' AND datname = current_database()
    AND state_change < now() - interval '2 s'
