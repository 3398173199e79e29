-- Makes the failing cursors of endpoint $1 due now: that of sale $2, or all if it is null.
UPDATE webhook_cursors
SET failure_count = 0, failing_since = NULL, last_error = NULL, retry_at = '-infinity'
WHERE endpoint = $1 AND sale = coalesce($2, sale) AND failure_count > 0
