-- Locks the sales in which buyer $1 has orders, in the same order as logs/lock.sql.
SELECT FROM logs
WHERE sale = ANY (ARRAY(SELECT sale FROM orders WHERE id = ANY (find_buyer_orders($1))))
ORDER BY sale FOR UPDATE
