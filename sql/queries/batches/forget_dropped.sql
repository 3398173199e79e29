-- Lets batch $1 be applied again, if none of its orders, whose ids are in $2, was stored.
DELETE FROM batches WHERE id = ($1)[1] AND NOT EXISTS (SELECT FROM orders WHERE id = ANY ($2))
