-- Summarizes the workers that have sent a heartbeat recently.
SELECT count(*) AS worker_count, coalesce(max(backlog_age_ms), 0) AS backlog_age_ms
FROM workers WHERE seen_at > now() - interval '3 seconds'
