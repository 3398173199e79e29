-- Inserts a sale from $1, a JSON object whose keys are column names. No row if the name is in use.
INSERT INTO sales (name, currency, title, starts_at, ends_at, max_quantity, max_attempts, gate,
                   token_ttl_ms, pay_within_ms, grace_ms, pay_url,
                   allocation, draw_at, draw_randomness, hidden, test, max_lines, max_units,
                   eligible, early_access, early_starts_at)
SELECT name, currency, title, starts_at, ends_at, max_quantity, max_attempts, gate,
       token_ttl_ms, pay_within_ms, grace_ms, coalesce(pay_url, ''),
       allocation, draw_at, draw_randomness, hidden, test, max_lines, max_units,
       coalesce(eligible, ''), coalesce(early_access, ''), early_starts_at
FROM jsonb_populate_record(NULL::sales, $1::jsonb)
ON CONFLICT (name) DO NOTHING
RETURNING number
