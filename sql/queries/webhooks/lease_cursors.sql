-- Leases the cursor of each endpoint in $1 and sale in $2 under id $3 for $4 ms, if it is still due.
WITH leased AS (
    INSERT INTO webhook_cursors AS cursors (endpoint, sale, lease_id, leased_until)
    SELECT endpoint, sale, lease_id, now() + duration_ms * interval '1 ms'
    FROM unnest($1, $2, $3, $4) AS input (endpoint, sale, lease_id, duration_ms)
    ORDER BY endpoint, sale
    ON CONFLICT (endpoint, sale) DO UPDATE
    SET lease_id = excluded.lease_id, leased_until = excluded.leased_until, is_replayed = false
    WHERE greatest(cursors.retry_at, cursors.leased_until) <= now()
    RETURNING endpoint, sale, change, event, failure_count, lease_id
)
SELECT leased.*, url, signing_key, event_mask FROM leased JOIN webhook_endpoints ON id = endpoint
