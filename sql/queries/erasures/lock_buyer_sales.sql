-- The sales in which buyer $1 has orders. The lock keeps a rebuild from starting.
SELECT number, name, epoch, step = 'open' AND epoch > stale_epoch AS is_built,
    step = 'retired' AND epoch > stale_epoch AS is_retired
FROM sales
WHERE number = ANY (ARRAY(SELECT sale FROM orders WHERE id = ANY (find_buyer_orders($1))))
ORDER BY number FOR SHARE
