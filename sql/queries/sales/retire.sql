-- $1 is the retention in milliseconds. A sale that was rebuilt lately stays for up to an hour.
-- A sale with no end counts as over from its latest change, once every unit is paid.
WITH due AS MATERIALIZED (
    SELECT sale, last_change FROM sales JOIN logs ON sale = number
    WHERE step = 'open' AND epoch > stale_epoch
        AND now() - coalesce(least(ended_at, ends_at), (
            SELECT greatest(starts_at, made_at) FROM changes
            WHERE changes.sale = sales.number AND changes.number = last_change
                AND NOT EXISTS (SELECT FROM items WHERE items.sale = sales.number AND stock > paid)
        )) > $1 * interval '1 ms'
        AND now() - step_at > least($1, 3600000) * interval '1 ms'
        AND NOT EXISTS (SELECT FROM items WHERE items.sale = number AND unpaid + waiting > 0)
), unchanged AS (
    -- A transaction that is storing its orders right now keeps the sale.
    SELECT sale FROM logs JOIN due USING (sale, last_change) FOR UPDATE OF logs SKIP LOCKED
)
UPDATE sales SET step = 'retiring', step_at = now()
FROM unchanged WHERE number = sale AND step = 'open' AND epoch > stale_epoch
