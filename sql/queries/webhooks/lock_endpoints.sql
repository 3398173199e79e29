-- Serializes inserts, so that concurrent ones cannot exceed the limit on endpoints.
LOCK TABLE webhook_endpoints IN SHARE ROW EXCLUSIVE MODE
