-- Of the (sale, buyer) pairs in the arrays $1 and $2, the buyers who have no order with a hold.
SELECT buyer FROM unnest($1, $2) AS given (sale, buyer)
LEFT JOIN LATERAL (
    SELECT true AS found FROM orders
    WHERE sale = given.sale AND buyer = given.buyer AND closed_at IS NULL
        AND (state <> 'paid' OR sequence = 0) LIMIT 1
) AS live ON true
WHERE found IS NULL
