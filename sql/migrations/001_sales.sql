-- Sales, their items, and each sale's change log.

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE restrict_violation USING MESSAGE = TG_ARGV[0], CONSTRAINT = TG_NAME;
END $$;

-- Where the current epoch stands; worker/rebuild.c moves a sale through these in order.
CREATE TYPE sale_step AS ENUM
    ('new', 'closing', 'waiting', 'barrier', 'loading', 'open', 'retiring', 'retired');

CREATE TABLE sales (
    -- Names the sale in order ids, keys and messages, and is never reused.
    number integer GENERATED ALWAYS AS IDENTITY (MAXVALUE 16777214) PRIMARY KEY,
    name text COLLATE "C" NOT NULL CONSTRAINT sales_name_is_unique UNIQUE,
    title text NOT NULL,
    currency text NOT NULL,
    pay_url text NOT NULL DEFAULT '',
    starts_at timestamptz NOT NULL,
    ends_at timestamptz,
    max_quantity integer NOT NULL,
    max_attempts integer NOT NULL,
    gate integer NOT NULL, -- places per unit; zero: no gate
    token_ttl_ms bigint NOT NULL,
    pay_within_ms bigint NOT NULL,
    grace_ms bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    paused boolean NOT NULL DEFAULT false,
    ended_at timestamptz, -- by the operator
    expiry_held_at timestamptz,

    last_epoch integer NOT NULL DEFAULT 0, -- the highest ever handed out
    epoch integer NOT NULL DEFAULT 0, -- the current one
    stale_epoch integer NOT NULL DEFAULT 0, -- a rebuild is wanted until `epoch` is above this
    barrier_epoch integer NOT NULL DEFAULT 0, -- orders of older epochs are refused
    oldest_epoch integer NOT NULL DEFAULT 1, -- none below this still has a route or keys
    step sale_step NOT NULL DEFAULT 'new',
    step_at timestamptz NOT NULL DEFAULT now(),

    CONSTRAINT sales_name_is_valid CHECK (name ~ '^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$'),
    CONSTRAINT sales_currency_is_a_code CHECK (currency ~ '^[A-Z]{3}$'),
    CONSTRAINT sales_text_fits CHECK (octet_length(title) <= 256 AND octet_length(pay_url) <= 512),
    CONSTRAINT sales_end_follows_start CHECK (ends_at > starts_at),
    CONSTRAINT sales_limits_are_in_range CHECK (
        max_quantity BETWEEN 1 AND 1000 AND max_attempts BETWEEN 1 AND 1000
        AND gate BETWEEN 0 AND 1000 AND token_ttl_ms BETWEEN 1 AND 4294967295),
    -- 20 days each, so that their sum fits the broker's 32-bit TTL.
    CONSTRAINT sales_window_is_in_range CHECK (
        pay_within_ms BETWEEN 1 AND 1728000000 AND grace_ms BETWEEN 0 AND 1728000000)
);

-- A random start, so that what another database has left in Redis or the broker names no sale here.
SELECT setval(pg_get_serial_sequence('sales', 'number'), 4 * (1 + floor(random() * 3e6))::bigint);

CREATE INDEX sales_in_redis ON sales (number) WHERE step <> 'retired';

CREATE TABLE items (
    sale integer NOT NULL REFERENCES sales,
    item integer NOT NULL, -- its place in the sale's counters: from 0, without gaps
    name text COLLATE "C" NOT NULL,
    price bigint NOT NULL,
    stock integer NOT NULL,
    wanted_stock integer, -- a lower stock, which the next barrier sets
    unpaid integer NOT NULL DEFAULT 0, -- units; the triggers on orders keep both
    paid integer NOT NULL DEFAULT 0,

    PRIMARY KEY (sale, item),
    CONSTRAINT items_name_is_unique UNIQUE (sale, name),
    CONSTRAINT items_are_in_range CHECK (
        item BETWEEN 0 AND 63 AND octet_length(name) BETWEEN 1 AND 64
        AND price BETWEEN 0 AND 9000000000000 AND stock <= 1000000000 AND wanted_stock >= 0),
    CONSTRAINT items_never_oversold CHECK (unpaid >= 0 AND paid >= 0 AND unpaid + paid <= stock)
) WITH (fillfactor = 50);

CREATE TRIGGER items_counts_follow_orders
    BEFORE UPDATE OF sale, item, unpaid, paid OR DELETE OR TRUNCATE ON items
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0)
    EXECUTE FUNCTION refuse('an item cannot be moved or deleted, and only orders change its counts');

-- The head of each sale's log. Whoever changes a sale locks this row first. It is apart from
-- `sales` because every transaction rewrites it. Log 0 takes payments that belong to no sale.
CREATE TABLE logs (
    sale integer PRIMARY KEY,
    last_change bigint NOT NULL DEFAULT 0,
    last_event bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

-- What one transaction did to one sale, in the format of core/change.h.
CREATE TABLE changes (
    sale integer NOT NULL,
    number bigint NOT NULL, -- from 1, without gaps
    last_event bigint NOT NULL, -- the seq of the latest shop event up to and including this row
    event_count integer NOT NULL,
    made_at timestamptz NOT NULL,
    payload bytea NOT NULL,
    PRIMARY KEY (sale, number)
);

-- Mostly random ids, which cost time to compress and do not shrink.
ALTER TABLE changes ALTER payload SET STORAGE EXTERNAL;

-- How far the broker has confirmed shop events. Apart from `logs`, so as not to wait for its lock.
CREATE TABLE event_cursors (
    sale integer PRIMARY KEY,
    change bigint NOT NULL DEFAULT 0, -- no later event is in a row below this
    event bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

INSERT INTO logs (sale) VALUES (0);
INSERT INTO event_cursors (sale) VALUES (0);

CREATE FUNCTION start_log() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO logs (sale) VALUES (NEW.number);
    INSERT INTO event_cursors (sale) VALUES (NEW.number);
    RETURN NULL;
END $$;

CREATE TRIGGER sales_have_a_log AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION start_log();
