-- One row for each server setting that doctor checks.
WITH replicas AS (
    -- A role without pg_monitor sees these rows, but not their columns.
    SELECT count(*) AS count FROM pg_stat_replication
), standbys AS (
    SELECT current_setting('synchronous_standby_names') AS names
)
SELECT * FROM (VALUES
    ('fsync', current_setting('fsync'), current_setting('fsync') = 'on', false,
     'set fsync = on, or a power cut can lose stored orders'),
    ('full_page_writes', current_setting('full_page_writes'),
     current_setting('full_page_writes') = 'on', false,
     'set full_page_writes = on, or a power cut can corrupt the tables'),
    ('synchronous_commit', current_setting('synchronous_commit'),
     current_setting('synchronous_commit') IN ('on', 'remote_apply')
         OR current_setting('synchronous_commit') <> 'off' AND (SELECT count = 0 FROM replicas),
     false,
     'set synchronous_commit = on for this role and database, or a crash can lose stored orders'),
    ('synchronous standby',
     (SELECT format('replicas: %s; synchronous_standby_names: %L', count, names)
      FROM replicas, standbys),
     (SELECT count = 0 OR names <> '' FROM replicas, standbys), true,
     'set synchronous_standby_names if a replica can be promoted, or a failover can lose orders'),
    ('encoding', current_setting('server_encoding'), current_setting('server_encoding') = 'UTF8',
     false, 'create the database with ENCODING ''UTF8'', or some buyers cannot be stored'),
    ('autovacuum', current_setting('autovacuum'), current_setting('autovacuum') = 'on', true,
     'set autovacuum = on, or storing orders gets slower and slower')
) AS checks (name, detail, passed, is_warning, advice)
