-- Each sale in $1 was available from $2 until $3, with change $4 applied in Redis. Records that,
-- unless an outage precedes $2; those sales are returned.
WITH observed AS (
    SELECT input.*, available_since - confirmed_at >= interval '1 s' AS had_outage
    FROM unnest($1, $2, $3, $4) AS input (sale, available_since, observed_at, applied)
    JOIN expiring_sales USING (sale)
    -- An order cannot be paid until the relay has written it.
    WHERE NOT EXISTS (SELECT FROM changes WHERE sale = input.sale AND number = applied + 1
                          AND made_at < observed_at - interval '1 s')
), confirmed AS (
    INSERT INTO availability (sale, confirmed_at)
    SELECT sale, observed_at FROM observed WHERE NOT had_outage ORDER BY sale
    ON CONFLICT (sale) DO UPDATE
    SET confirmed_at = greatest(availability.confirmed_at, excluded.confirmed_at)
)
SELECT sale, available_since FROM observed WHERE had_outage
