-- Names the buyer of each order of buyer $1 in sale $2 by the prefix $3 and the order's id.
WITH found AS (
    SELECT id FROM orders WHERE id = ANY (find_buyer_orders($1)) AND sale = $2 AND buyer <> $3 || id
), cleared AS (
    UPDATE payments SET body = NULL, refund_body = NULL
    WHERE order_id = ANY (ARRAY(TABLE found)) AND (body IS NOT NULL OR refund_body IS NOT NULL)
)
UPDATE orders SET buyer = $3 || id, pay_url = NULL WHERE id = ANY (ARRAY(TABLE found))
RETURNING *
