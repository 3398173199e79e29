-- The money of sale $1, in its currency $2. A payment is revenue if it ever paid its order.
SELECT coalesce(sum(amount) FILTER (WHERE is_revenue), 0)::bigint AS revenue,
       coalesce(sum(returned) FILTER (WHERE is_revenue), 0)::bigint AS refunds,
       coalesce(sum(amount - returned) FILTER (WHERE status = 'refund_due'), 0)::bigint
           AS refunds_due,
       coalesce(sum(amount - returned) FILTER (WHERE status = 'accepted'), 0)::bigint AS net_revenue
FROM (SELECT status, amount,
             reason IN ('in_time', 'paid_late', 'cancelled', 'refund_failed') AS is_revenue,
             CASE WHEN status IN ('refunded', 'dismissed') THEN amount
                  ELSE coalesce(refunded, 0) END AS returned
      FROM payments
      WHERE order_id >= first_order_id($1) AND order_id < first_order_id($1 + 1)
          AND currency = $2) AS of_sale
