-- Why sale $1 cannot be anonymized; null if it can.
SELECT CASE
    WHEN coalesce(least(ended_at, ends_at), 'infinity') > now() AND step <> 'retired'
        THEN 'has not ended; see `seckill sale end`'
    WHEN EXISTS (SELECT FROM items WHERE sale = number AND unpaid + waiting > 0)
        THEN 'has unpaid or waiting orders'
    WHEN EXISTS (SELECT FROM payments WHERE status IN ('refund_due', 'pending') AND sale = number)
        THEN 'has a payment that is due a refund; see `seckill payments list --refund-due`'
    END AS error
FROM sales WHERE number = $1
