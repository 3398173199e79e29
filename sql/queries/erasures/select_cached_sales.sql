-- The sales that may have keys in Redis.
SELECT number, name, epoch FROM sales WHERE step <> 'retired'
