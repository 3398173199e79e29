-- Extends sale $1's deadlines by the duration of its hold. New ids make in-flight `expire` parts
-- no-ops.
WITH held AS (
    SELECT date_trunc('milliseconds', greatest(clock_timestamp() - expiry_held_at, '0')) AS time
    FROM sales WHERE number = $1 AND expiry_held_at IS NOT NULL
), seconds AS (
    -- Not days, which are not all equally long.
    SELECT extract(epoch FROM time) * interval '1 second' AS time FROM held
), extended AS (
    UPDATE orders SET pay_by = pay_by + time FROM seconds WHERE sale = $1 AND state = 'unpaid'
), replaced AS (
    UPDATE expiries SET id = DEFAULT, due_at = due_at + time, sweep_at = due_at + time
    FROM seconds WHERE sale = $1
)
UPDATE sales SET expiry_held_at = NULL FROM seconds WHERE number = $1
RETURNING true
