-- The sales that are in Redis or are being built there.
SELECT number, epoch, last_change FROM sales JOIN logs ON sale = number
WHERE step <> 'retired'
ORDER BY number
