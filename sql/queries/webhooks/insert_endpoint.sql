-- Inserts an endpoint whose cursors are at the head of every log. Returns no row if URL $1 is taken.
WITH endpoint AS (
    INSERT INTO webhook_endpoints (url, signing_key, event_mask) VALUES ($1, $2, $3)
    ON CONFLICT (url) DO NOTHING
    RETURNING id, created_at
), cursors AS (
    INSERT INTO webhook_cursors (endpoint, sale, change, event)
    SELECT id, sale, last_change, last_event FROM endpoint, logs
)
SELECT id, created_at FROM endpoint
