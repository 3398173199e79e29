-- The numbers of the sales after number $1, oldest first. $2: the maximum row count, or null.
SELECT number FROM sales WHERE number > $1 ORDER BY number LIMIT $2
