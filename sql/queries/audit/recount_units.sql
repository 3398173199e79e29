-- The units that the live orders of sale $1 hold, one row for each item.
SELECT item,
       coalesce(sum(quantity) FILTER (WHERE state = 'unpaid'), 0) AS unpaid,
       coalesce(sum(quantity) FILTER (WHERE state = 'paid'), 0) AS paid,
       count(*) FILTER (WHERE line_index = 0) AS order_count
FROM order_lines WHERE sale = $1 AND closed_at IS NULL
GROUP BY item
