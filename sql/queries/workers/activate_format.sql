-- Activates this transaction's format unless a worker of an older one is alive. Returns those.
WITH release AS (
    SELECT current_setting('seckill.format_version')::integer AS format_version
), older AS (
    SELECT id FROM workers, release, active_format
    WHERE coalesce(workers.format_version, 1) < release.format_version
        AND active_format.version < release.format_version AND seen_at > now() - interval '4 s'
), activated AS (
    UPDATE active_format SET version = format_version FROM release
    WHERE version < format_version AND NOT EXISTS (SELECT FROM older)
)
SELECT id FROM older
