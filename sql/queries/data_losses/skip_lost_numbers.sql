-- Moves past every event seq, sale number and expiry id that the lost commits may have used. The
-- time in microseconds exceeds all of them, even if the same backup is restored twice.
UPDATE deployment SET seq_floor = time, last_lost_sale = last_sale
FROM (SELECT (extract(epoch FROM now()) * 1e6)::bigint) AS clock (time),
    LATERAL setval('expiries_id_seq', time) AS last_expiry,
    setval('sales_number_seq', greatest((SELECT last_value FROM sales_number_seq),
                                        (SELECT max(sale) FROM data_losses))) AS last_sale
