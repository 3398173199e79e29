SELECT count(*) FILTER (WHERE status = 'refund_due') AS refunds_due,
    count(*) FILTER (WHERE status = 'refund_due' AND order_id IS NULL) AS refunds_due_without_order,
    count(*) FILTER (WHERE status = 'unmatched') AS unmatched,
    (SELECT count(*) FROM payments WHERE dispute = 'open') AS disputed
FROM payments WHERE status IN ('refund_due', 'unmatched')
