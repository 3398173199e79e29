-- The endpoints with ids from $1 to $2, each with the failure that has lasted longest.
WITH backlogs AS MATERIALIZED (SELECT * FROM webhook_backlogs WHERE endpoint BETWEEN $1 AND $2)
SELECT id, url, event_mask, created_at, totals.*, failure.*
FROM webhook_endpoints
CROSS JOIN LATERAL (
    SELECT max(lag_ms) AS lag_ms, count(last_error) AS failing_count,
        count(*) FILTER (WHERE retry_at = 'infinity') AS stopped_count
    FROM backlogs WHERE endpoint = id
) AS totals
LEFT JOIN LATERAL (
    SELECT (SELECT name FROM sales WHERE number = sale) AS sale_name, event, last_error,
        failing_since, nullif(retry_at, 'infinity') AS retry_at
    FROM backlogs WHERE endpoint = id AND last_error IS NOT NULL
    ORDER BY failing_since LIMIT 1
) AS failure ON true
WHERE id BETWEEN $1 AND $2
ORDER BY id
