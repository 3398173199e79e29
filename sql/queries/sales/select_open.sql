SELECT number, epoch, last_change, name FROM sales JOIN logs ON sale = number
WHERE step = 'open' AND epoch > stale_epoch
ORDER BY number
