-- The age in milliseconds of the oldest event that an endpoint has not accepted, or null.
SELECT max(lag_ms) FROM webhook_backlogs
