-- Orders, and the constraints that hold "never oversold" and "one live order per buyer".

CREATE TYPE order_state AS ENUM ('unpaid', 'paid', 'refunded', 'expired', 'cancelled', 'rejected');

CREATE TABLE orders (
    id text COLLATE "C" PRIMARY KEY,
    sale integer NOT NULL,
    item integer NOT NULL,
    buyer text COLLATE "C" NOT NULL,
    state order_state NOT NULL,
    quantity integer NOT NULL,
    attempt integer NOT NULL,
    amount bigint NOT NULL,
    created_at timestamptz NOT NULL,
    pay_by timestamptz,
    paid_at timestamptz,
    closed_at timestamptz,
    written_off boolean NOT NULL DEFAULT false, -- its units left the stock when it closed

    CONSTRAINT orders_are_in_range CHECK (quantity > 0 AND attempt > 0 AND amount >= 0),
    CONSTRAINT orders_have_pay_by_unless_rejected CHECK ((pay_by IS NULL) = (state = 'rejected')),
    CONSTRAINT orders_have_paid_at_once_paid CHECK (
        (paid_at IS NOT NULL) = (state = 'paid' OR state = 'refunded') OR state = 'cancelled'),
    CONSTRAINT orders_have_closed_at_unless_live CHECK (
        (closed_at IS NULL) = (state = 'unpaid' OR state = 'paid'))
);

CREATE UNIQUE INDEX orders_one_live_per_buyer ON orders (sale, buyer)
    WHERE state IN ('unpaid', 'paid');

-- An id starts with its sale's number (core/order.h), so one sale's orders are found without an
-- index of their own: id >= first_order_id(sale) AND id < first_order_id(sale + 1).
CREATE FUNCTION first_order_id(sale bigint) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    digits CONSTANT text := '0123456789abcdefghjkmnpqrstvwxyz';
    id text := '';
BEGIN
    -- Five digits of five bits hold the number's 24, and one more.
    FOR shift IN REVERSE 20..0 BY 5 LOOP
        id := id || substr(digits, ((sale * 2 >> shift) & 31)::integer + 1, 1);
    END LOOP;
    RETURN id;
END $$;

-- Keeps items.unpaid and items.paid, which items_never_oversold checks. It runs once for a whole
-- statement, and also stands in for a foreign key, which would run once for each row.
CREATE TYPE held_units AS (sale integer, item integer, unpaid bigint, paid bigint);

CREATE FUNCTION count_held_units() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    moved held_units[];
    item_count integer;
BEGIN
    IF TG_OP = 'INSERT' THEN
        moved := ARRAY(
            SELECT (sale, item, coalesce(sum(quantity) FILTER (WHERE state = 'unpaid'), 0),
                    coalesce(sum(quantity) FILTER (WHERE state = 'paid'), 0))::held_units
            FROM new_orders GROUP BY sale, item);
    ELSE
        moved := ARRAY(
            SELECT (sale, item, coalesce(sum(units) FILTER (WHERE state = 'unpaid'), 0),
                    coalesce(sum(units) FILTER (WHERE state = 'paid'), 0))::held_units
            FROM (SELECT sale, item, state, quantity AS units FROM new_orders
                  UNION ALL SELECT sale, item, state, -quantity FROM old_orders) AS both_sides
            GROUP BY sale, item);
    END IF;

    UPDATE items SET unpaid = items.unpaid + m.unpaid, paid = items.paid + m.paid
    FROM unnest(moved) AS m WHERE items.sale = m.sale AND items.item = m.item;

    GET DIAGNOSTICS item_count = ROW_COUNT;
    IF item_count <> cardinality(moved) THEN
        RAISE foreign_key_violation USING MESSAGE = 'an order names an item that does not exist',
            CONSTRAINT = 'orders_name_an_item';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER orders_count_when_inserted AFTER INSERT ON orders
    REFERENCING NEW TABLE AS new_orders
    FOR EACH STATEMENT EXECUTE FUNCTION count_held_units();

CREATE TRIGGER orders_count_when_updated AFTER UPDATE ON orders
    REFERENCING OLD TABLE AS old_orders NEW TABLE AS new_orders
    FOR EACH STATEMENT EXECUTE FUNCTION count_held_units();

CREATE TRIGGER orders_are_never_deleted BEFORE DELETE OR TRUNCATE ON orders
    FOR EACH STATEMENT EXECUTE FUNCTION refuse('an order cannot be deleted; cancel it instead');

-- The batches that have been applied, so that a second delivery is skipped whole.
CREATE TABLE batches (id bytea PRIMARY KEY);

-- Orders that were stored together, and so expire together. Applying `expire` deletes the row.
CREATE TABLE expiries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sale integer NOT NULL,
    due_at timestamptz NOT NULL, -- the end of grace
    sweep_at timestamptz NOT NULL, -- when the sweep next sends `expire`; never before due_at
    orders bytea NOT NULL -- their ids, 20 bytes each
);

ALTER TABLE expiries ALTER orders SET STORAGE EXTERNAL;
CREATE INDEX expiries_to_sweep ON expiries (sweep_at);
