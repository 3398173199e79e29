-- The data loss of the sale named $1, and the number that a sale of that name has now.
SELECT change_count, number FROM data_losses LEFT JOIN sales USING (name) WHERE name = $1
