-- The buyers who have more live orders or units in sale $1 than it allows.
SELECT buyer, count(*) AS order_count, sum(quantity) AS units
FROM orders JOIN sales ON number = sale WHERE sale = $1 AND closed_at IS NULL
GROUP BY buyer, max_units
HAVING count(*) FILTER (WHERE max_units IS NULL OR state <> 'paid') > 1 OR sum(quantity) > max_units
