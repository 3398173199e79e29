-- Counts the items of the sales that are, or are about to be, in Redis.
SELECT count(*) FROM sales JOIN items ON sale = number WHERE step <> 'retired'
