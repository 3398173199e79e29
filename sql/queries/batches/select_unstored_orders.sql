-- Of the orders in $2, those that were rejected or not stored, and whether batch $1 is applied.
SELECT input.id, EXISTS (SELECT FROM batches WHERE id = batch) AS is_applied
FROM unnest($1, $2) AS input (batch, id) LEFT JOIN orders USING (id)
WHERE state IS NULL OR state = 'rejected'
