-- Counts the orders of sale $1 since a given time. Ids sort by time; $2 is that time's lowest id.
SELECT count(*) FROM orders WHERE id >= $2 AND id < first_order_id($1 + 1)
