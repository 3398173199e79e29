-- If the database may have been restored, moves past every event seq, sale number and expiry id
-- that lost commits may have used. Redis has shown that the sales in $1 lost nothing.
WITH restore AS MATERIALIZED (
    SELECT time, setval('expiries_id_seq', time),
        setval('sales_number_seq', (SELECT last_value + 1024 FROM sales_number_seq))
    FROM deployment, (SELECT (extract(epoch FROM now()) * 1e6)::bigint) AS clock (time)
    WHERE checked_history <> get_database_history()
)
INSERT INTO seq_floors (sale, seq_floor)
SELECT sale, time FROM restore, logs WHERE sale <> ALL ($1)
ON CONFLICT (sale) DO UPDATE SET seq_floor = excluded.seq_floor
