-- Gives the orders $1 their drawn ranks $2, and returns those that are still waiting.
WITH ranked AS (
    UPDATE orders SET rank = input.rank
    FROM unnest($1, $2) AS input (id, rank)
    WHERE orders.id = input.id AND orders.rank <> input.rank
    RETURNING orders.*
)
SELECT * FROM ranked WHERE state = 'waiting'
