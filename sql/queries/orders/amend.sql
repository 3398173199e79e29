UPDATE orders SET refunded = input.refunded, is_refund_due = input.is_refund_due,
    pay_url = input.pay_url, written_off = input.written_off, attempt = input.attempt
FROM unnest($1, $2, $3, $4, $5, $6)
    AS input (id, refunded, is_refund_due, pay_url, written_off, attempt)
WHERE orders.id = input.id
