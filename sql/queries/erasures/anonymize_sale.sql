-- Names the buyer of each order of sale $1 by the prefix $2 and the order's id. Returns the count.
WITH cleared AS (
    UPDATE payments SET body = NULL, refund_body = NULL
    WHERE sale = $1 AND (body IS NOT NULL OR refund_body IS NOT NULL)
), erased AS (
    UPDATE orders SET buyer = $2 || id, pay_url = NULL
    WHERE id >= first_order_id($1) AND id < first_order_id($1 + 1)
        AND (buyer <> $2 || id OR pay_url IS NOT NULL)
    RETURNING 1
)
SELECT count(*) FROM erased
