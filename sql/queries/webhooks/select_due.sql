-- Up to $1 cursors of each endpoint that can be leased. Random order prevents starvation.
SELECT endpoint, sale FROM (
    SELECT endpoint, sale, row_number() OVER (PARTITION BY endpoint ORDER BY random()) AS position
    FROM webhook_backlogs WHERE is_due
) AS due
WHERE position <= $1
ORDER BY endpoint
