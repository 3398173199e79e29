-- The length of the longest sale name; null if there is no sale.
SELECT max(length(name)) FROM sales
