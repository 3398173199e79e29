-- Moves the cursor of endpoint $1 and sale $2, if its lease has id $3, to change $4 and event
-- $5. The next event has failed $6 times, last with error $7, and is due in $8 ms. After three days
-- of failures it is never due.
UPDATE webhook_cursors SET change = $4, event = $5, failure_count = $6, last_error = $7,
    failing_since = CASE WHEN $6 > 0 THEN coalesce(CASE WHEN $6 > 1 THEN failing_since END, now()) END,
    retry_at = CASE
        WHEN $6 = 0 THEN '-infinity'
        WHEN $6 > 1 AND failing_since <= now() - interval '72 hours' THEN 'infinity'
        ELSE now() + $8 * interval '1 ms'
    END
WHERE endpoint = $1 AND sale = $2 AND lease_id = $3 AND NOT is_replayed
