-- Counts the sales that are, or are about to be, in Redis.
SELECT count(*) FROM sales WHERE step <> 'retired'
