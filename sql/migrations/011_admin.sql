-- The admin API's keys, and the record of the changes made with them.

CREATE TABLE admin_keys (
    name text COLLATE "C" PRIMARY KEY, -- stays taken once revoked, so admin_changes is unambiguous
    digest bytea NOT NULL CONSTRAINT admin_keys_digest_is_unique UNIQUE, -- SHA-256 of the key
    can_write boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

-- A row is inserted before its request runs, so that no change goes unrecorded.
CREATE TABLE admin_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    made_at timestamptz NOT NULL DEFAULT now(),
    key_name text COLLATE "C" NOT NULL REFERENCES admin_keys,
    method text NOT NULL,
    path text NOT NULL,
    body text, -- null if it is empty, or may hold a buyer's id or a secret
    status integer -- of the response; null if the request was interrupted
);

-- With orders_one_live_per_buyer, this finds every order of a buyer. A new order is live, so
-- storing one does not touch this index.
CREATE INDEX orders_closed_by_buyer ON orders (sale, buyer) WHERE closed_at IS NOT NULL;

-- The ids of a buyer's orders, by two index lookups in each sale. OFFSET keeps the planner from
-- turning the lookups into a join that scans the table.
CREATE FUNCTION find_buyer_orders(buyer_id text) RETURNS text[]
LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    SELECT ARRAY(
        SELECT id FROM sales CROSS JOIN LATERAL (
            SELECT id FROM orders WHERE sale = number AND buyer = buyer_id AND closed_at IS NULL
            UNION ALL
            SELECT id FROM orders WHERE sale = number AND buyer = buyer_id AND closed_at IS NOT NULL
            OFFSET 0) AS found)
$$;
