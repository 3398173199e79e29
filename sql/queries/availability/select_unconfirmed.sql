-- The open sales whose availability is due to be confirmed again.
SELECT sale, epoch, now() AS now FROM expiring_sales JOIN sales ON number = sale
WHERE step = 'open' AND epoch > stale_epoch AND confirmed_at < now() - interval '300 ms'
