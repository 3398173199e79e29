-- The payment window runs only while paying is possible; see worker/jobs/availability.c.

CREATE TABLE availability (
    sale integer PRIMARY KEY,
    confirmed_at timestamptz NOT NULL, -- every outage before this time is accounted for
    lost_ms bigint NOT NULL DEFAULT 0, -- in outages that have not extended the deadlines yet
    lost_at timestamptz -- the end of the latest of them
) WITH (fillfactor = 50);

INSERT INTO availability (sale, confirmed_at) SELECT DISTINCT sale, now() FROM expiries;

CREATE INDEX expiries_by_sale ON expiries (sale, due_at);

-- The sales that have an expiry. An outage before `first_stored_at` affects none of their orders.
CREATE VIEW expiring_sales AS
SELECT number AS sale, first_stored_at, greatest(confirmed_at, first_stored_at) AS confirmed_at
FROM sales LEFT JOIN availability ON availability.sale = number, LATERAL (
    SELECT due_at - (pay_within_ms + grace_ms) * interval '1 ms' AS first_stored_at
    FROM expiries WHERE expiries.sale = number ORDER BY due_at LIMIT 1
) AS oldest;

-- The expiries on which an `expire` takes effect. A retired sale has no unpaid order.
CREATE VIEW unheld_expiries AS
SELECT id, sale, sweep_at, orders
FROM expiries JOIN expiring_sales USING (sale) JOIN sales ON number = sale
WHERE expiry_held_at IS NULL
    AND (confirmed_at >= least(due_at, now()) - interval '1 s' OR step = 'retired');
