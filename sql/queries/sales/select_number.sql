-- The number of the sale named $1.
SELECT number FROM sales WHERE name = $1
