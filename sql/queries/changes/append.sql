-- Appends one row to the log of each sale in $1, with $2 events and the payload $3.
WITH heads AS (
    UPDATE logs SET last_change = last_change + 1, last_event = last_event + event_count
    FROM unnest($1, $2, $3) AS input (sale, event_count, payload)
    WHERE logs.sale = input.sale
    RETURNING logs.sale, last_change, last_event, event_count, payload
)
INSERT INTO changes (sale, number, last_event, event_count, made_at, payload)
SELECT sale, last_change, last_event, event_count, statement_timestamp(), payload FROM heads
