-- Clears each stored notification body that has $1 as a JSON string.
UPDATE payments SET body = NULL, refund_body = NULL
WHERE position(convert_to(to_json($1)::text, 'UTF8') IN coalesce(body, '') || coalesce(refund_body, '')) > 0
