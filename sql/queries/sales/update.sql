-- Updates the mutable settings from $1, a JSON object whose keys are column names.
UPDATE sales
SET title = input.title,
    hidden = input.hidden,
    starts_at = input.starts_at,
    ends_at = input.ends_at,
    max_quantity = input.max_quantity,
    max_lines = input.max_lines,
    max_units = input.max_units,
    max_attempts = input.max_attempts,
    draw_at = input.draw_at,
    eligible = coalesce(input.eligible, ''),
    early_access = coalesce(input.early_access, ''),
    early_starts_at = input.early_starts_at,
    gate = input.gate,
    token_ttl_ms = input.token_ttl_ms,
    pay_within_ms = input.pay_within_ms,
    grace_ms = input.grace_ms,
    pay_url = coalesce(input.pay_url, '')
FROM jsonb_populate_record(NULL::sales, $1::jsonb) AS input
WHERE sales.name = input.name
RETURNING sales.number
