-- Ranked sales (queues and draws): waiting and lost orders, their ranks, and the draw's values.

ALTER TABLE sales
    ADD COLUMN allocation text NOT NULL DEFAULT 'instant',
    ADD COLUMN draw_at timestamptz,
    ADD COLUMN draw_randomness text NOT NULL DEFAULT 'none',
    ADD CONSTRAINT sales_allocation_is_valid CHECK (
        allocation IN ('instant', 'queue', 'draw') AND draw_randomness IN ('none', 'external')
        AND (draw_at IS NOT NULL) = (allocation = 'draw') AND (allocation <> 'draw' OR gate = 0)),
    ADD CONSTRAINT sales_draw_is_between_start_and_end CHECK (
        draw_at > starts_at AND draw_at < ends_at);

CREATE TRIGGER sales_allocation_is_fixed BEFORE UPDATE OF allocation, draw_randomness ON sales
    FOR EACH STATEMENT EXECUTE FUNCTION refuse('a sale''s allocation cannot be changed');

-- One row for each ranked sale. It changes only under the sale's lock, except for clock_sent_at.
CREATE TABLE allocations (
    sale integer PRIMARY KEY REFERENCES sales,
    -- The latest rank by order of arrival. It starts at SK_RANK_UNDRAWN (core/model/order.h).
    last_rank bigint NOT NULL DEFAULT 4294967296,
    clock_at timestamptz, -- the time in the latest `clock` part that was applied
    clock_sent_at timestamptz,

    seed bytea, -- secret until drawn_at is set; null in a queue
    entries_digest bytea,
    entry_count integer,
    randomness bytea,
    drawn_at timestamptz,
    ranked_at timestamptz, -- when every entry's rank had been written to its order

    CONSTRAINT allocations_draw_is_valid CHECK (
        octet_length(seed) = 32 AND octet_length(entries_digest) = 32
        AND octet_length(randomness) <= 128
        AND (entry_count IS NULL) = (entries_digest IS NULL)
        AND (randomness IS NULL OR entries_digest IS NOT NULL)
        AND (drawn_at IS NULL OR randomness IS NOT NULL)
        AND (ranked_at IS NULL OR drawn_at IS NOT NULL))
) WITH (fillfactor = 50);

CREATE TRIGGER allocations_draw_runs_once BEFORE UPDATE ON allocations FOR EACH ROW
    WHEN (NEW.seed IS DISTINCT FROM OLD.seed
        OR OLD.entries_digest IS NOT NULL AND NEW.entries_digest IS DISTINCT FROM OLD.entries_digest
        OR OLD.randomness IS NOT NULL AND NEW.randomness IS DISTINCT FROM OLD.randomness
        OR OLD.drawn_at IS NOT NULL AND NEW.drawn_at IS DISTINCT FROM OLD.drawn_at)
    EXECUTE FUNCTION refuse('a draw''s seed, entries digest and randomness cannot be changed');

CREATE VIEW allocation_states AS
SELECT sale, allocation, gate, paused, step, epoch, draw_at, ends_at, last_rank, clock_at,
    clock_sent_at, entries_digest, entry_count, seed,
    CASE WHEN draw_randomness = 'none' THEN '' ELSE randomness END AS randomness,
    drawn_at IS NOT NULL AS is_drawn, ranked_at IS NOT NULL AS is_ranked,
    -- A draw that is late, as after an outage, still serves its winners before ends_at applies.
    ended_at IS NOT NULL OR coalesce(ends_at <= clock_at, false) AND (
        allocation = 'queue' OR ranked_at IS NOT NULL
        OR draw_randomness = 'external' AND randomness IS NULL) AS is_ended
FROM allocations JOIN sales ON number = sale;

-- A new enum value cannot be written as a literal in this transaction. The constraints below
-- therefore compare text, and the index selects live orders by closed_at.
ALTER TYPE order_state ADD VALUE 'waiting';
ALTER TYPE order_state ADD VALUE 'lost';

ALTER TABLE orders
    ADD COLUMN rank bigint, -- null in an instant sale, and for a rejected order
    ADD COLUMN withdrawal_count integer NOT NULL DEFAULT 0,
    DROP CONSTRAINT orders_have_pay_by_unless_rejected,
    ADD CONSTRAINT orders_have_pay_by_once_served CHECK (
        CASE WHEN rank IS NULL THEN (pay_by IS NULL) = (state = 'rejected') AND state <= 'rejected'
             ELSE (pay_by IS NULL) = (state::text IN ('waiting', 'lost')) OR state = 'cancelled' END),
    DROP CONSTRAINT orders_have_closed_at_unless_live,
    ADD CONSTRAINT orders_have_closed_at_unless_live CHECK (
        (closed_at IS NULL) = (state = 'unpaid' OR state = 'paid' OR state::text = 'waiting'));

-- The first condition is implied by the second. It lets a query that filters by state use the index.
DROP INDEX orders_one_live_per_buyer;
CREATE UNIQUE INDEX orders_one_live_per_buyer ON orders (sale, buyer)
    WHERE state IN ('unpaid', 'paid') OR closed_at IS NULL;

-- The lines of the waiting orders that have a rank. Its key finds the first orders that a number of
-- free units can serve, and those that too few units remain for, without reading any others.
CREATE TABLE waiting_lines (
    sale integer NOT NULL,
    item integer NOT NULL,
    quantity integer NOT NULL,
    rank bigint NOT NULL,
    order_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (sale, item, quantity, rank)
);

CREATE TRIGGER waiting_lines_follow_orders
    BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON waiting_lines
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0)
    EXECUTE FUNCTION refuse('only orders change waiting_lines');

ALTER TABLE items
    ADD COLUMN waiting integer NOT NULL DEFAULT 0, -- orders
    ADD COLUMN waiting_units bigint NOT NULL DEFAULT 0,
    ADD COLUMN lost integer NOT NULL DEFAULT 0, -- orders
    ADD COLUMN drawn_stock integer; -- the stock when the draw ran

CREATE TRIGGER items_waiting_counts_follow_orders
    BEFORE UPDATE OF waiting, waiting_units, lost ON items
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0)
    EXECUTE FUNCTION refuse('only orders change an item''s counts');

CREATE TYPE waiting_change AS
    (sale integer, item integer, waiting bigint, waiting_units bigint, lost bigint);

-- Keeps waiting_lines, and items.waiting, waiting_units and lost. It runs once for a whole statement.
CREATE FUNCTION track_waiting_orders() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    undrawn CONSTANT bigint := 4294967296;
    changes waiting_change[];
BEGIN
    changes := ARRAY(
        SELECT (sale, item, count(*) FILTER (WHERE state = 'waiting'),
                coalesce(sum(quantity) FILTER (WHERE state = 'waiting'), 0),
                count(*) FILTER (WHERE state = 'lost'))::waiting_change
        FROM new_orders WHERE state IN ('waiting', 'lost') GROUP BY sale, item);
    IF TG_OP = 'UPDATE' THEN
        changes := changes || ARRAY(
            SELECT (sale, item, -count(*) FILTER (WHERE state = 'waiting'),
                    -coalesce(sum(quantity) FILTER (WHERE state = 'waiting'), 0),
                    -count(*) FILTER (WHERE state = 'lost'))::waiting_change
            FROM old_orders WHERE state IN ('waiting', 'lost') GROUP BY sale, item);
    END IF;
    IF cardinality(changes) = 0 THEN
        RETURN NULL;
    END IF;

    IF TG_OP = 'UPDATE' THEN
        -- A scalar subquery is one index lookup for each row, whatever the statistics say.
        DELETE FROM waiting_lines WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM waiting_lines AS line
                    WHERE (line.sale, line.item, line.quantity, line.rank)
                        = (o.sale, o.item, o.quantity, o.rank))
            FROM old_orders AS o WHERE state = 'waiting' AND rank <> undrawn));
    END IF;
    INSERT INTO waiting_lines
    SELECT sale, item, quantity, rank, id FROM new_orders
    WHERE state = 'waiting' AND rank <> undrawn ORDER BY sale, item, quantity, rank;

    UPDATE items SET waiting = items.waiting + c.waiting,
        waiting_units = items.waiting_units + c.waiting_units, lost = items.lost + c.lost
    FROM (SELECT sale, item, sum(waiting) AS waiting, sum(waiting_units) AS waiting_units,
                 sum(lost) AS lost
          FROM unnest(changes) GROUP BY sale, item) AS c
    WHERE items.sale = c.sale AND items.item = c.item;
    RETURN NULL;
END $$;

CREATE TRIGGER orders_wait_when_inserted AFTER INSERT ON orders
    REFERENCING NEW TABLE AS new_orders
    FOR EACH STATEMENT EXECUTE FUNCTION track_waiting_orders();

CREATE TRIGGER orders_wait_when_updated AFTER UPDATE ON orders
    REFERENCING OLD TABLE AS old_orders NEW TABLE AS new_orders
    FOR EACH STATEMENT EXECUTE FUNCTION track_waiting_orders();
