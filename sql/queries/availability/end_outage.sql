-- Accounts for the outage of sale $1 that ended at $2. Once the outages add up to over a tenth of
-- the payment window, extends the deadlines and returns that sum in milliseconds.
WITH outage AS (
    -- Releasing an operator's hold gives back the time since that hold began.
    SELECT least($2, expiry_held_at) AS ended_at, windows.confirmed_at, pay_within_ms, grace_ms,
        CASE WHEN lost_at > first_stored_at THEN lost_ms ELSE 0 END AS earlier_ms
    FROM expiring_sales AS windows JOIN sales ON number = sale LEFT JOIN availability USING (sale)
    WHERE sale = $1 AND windows.confirmed_at < $2
), total AS (
    -- A heartbeat outlives the start of an outage by up to 1,000 ms.
    SELECT *, earlier_ms + greatest(0, 1000 + extract(epoch FROM ended_at - confirmed_at) * 1000)::bigint
        AS lost_ms
    FROM outage
), extension AS (
    SELECT lost_ms, lost_ms * interval '1 ms' AS lost, grace_ms * interval '1 ms' AS grace,
        date_trunc('milliseconds', ended_at) AS earliest,
        date_trunc('milliseconds', ended_at) + pay_within_ms * interval '1 ms' AS latest
    FROM total WHERE lost_ms * 10 > pay_within_ms
), recorded AS (
    INSERT INTO availability (sale, confirmed_at, lost_ms, lost_at)
    SELECT $1, $2, CASE WHEN EXISTS (SELECT FROM extension) THEN 0 ELSE lost_ms END, $2 FROM total
    ON CONFLICT (sale) DO UPDATE
    SET confirmed_at = $2, lost_ms = excluded.lost_ms, lost_at = $2
), extended AS (
    UPDATE orders SET pay_by = greatest(earliest, least(pay_by + lost, latest))
    FROM extension WHERE sale = $1 AND state = 'unpaid' AND pay_by < latest
), replaced AS (
    -- New ids make in-flight `expire` parts no-ops.
    UPDATE expiries SET id = DEFAULT, (due_at, sweep_at) = (
        SELECT time, time FROM greatest(earliest + grace, least(due_at + lost, latest + grace)) AS time)
    FROM extension WHERE sale = $1 AND due_at < latest + grace
)
SELECT lost_ms FROM extension
