-- Orders of several lines, several paid orders for one buyer, and sales of up to 1,000 items.

ALTER TABLE sales
    ADD max_lines integer NOT NULL DEFAULT 1,
    ADD max_units integer, -- of one buyer; null: one paid order
    ADD CONSTRAINT sales_cart_limits_are_in_range CHECK (
        max_lines BETWEEN 1 AND 20 AND max_units BETWEEN 1 AND 1000);

-- A removed item keeps its row and its index, without a name. Names are checked once for each
-- statement, so that one statement can rename several items.
ALTER TABLE items
    ALTER name DROP NOT NULL,
    ADD order_limit integer, -- units in one order; null: no limit of its own
    ADD group_name text,
    DROP CONSTRAINT items_name_is_unique,
    ADD CONSTRAINT items_name_is_unique UNIQUE (sale, name) DEFERRABLE,
    DROP CONSTRAINT items_are_in_range,
    ADD CONSTRAINT items_are_in_range CHECK (
        item BETWEEN 0 AND 999 AND octet_length(name) BETWEEN 1 AND 64
        AND price BETWEEN 0 AND 9000000000000 AND stock <= 1000000000 AND wanted_stock >= 0
        AND order_limit BETWEEN 1 AND 1000 AND octet_length(group_name) BETWEEN 1 AND 64
        AND (name IS NOT NULL OR stock = 0));

-- Whether the arrays are 2 to 20 lines of different items, which add up to the order's totals.
CREATE FUNCTION are_lines_valid(items integer[], quantities integer[], amounts bigint[],
                                total_quantity integer, total_amount bigint) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    dimensions CONSTANT text := '[1:' || cardinality(items) || ']';
BEGIN
    IF (cardinality(items) BETWEEN 2 AND 20 AND array_dims(items) = dimensions
        AND array_dims(quantities) = dimensions AND array_dims(amounts) = dimensions) IS NOT TRUE THEN
        RETURN false;
    END IF;
    FOR i IN 1..cardinality(items) LOOP
        IF (items[i] >= 0 AND array_position(items, items[i]) = i
            AND quantities[i] > 0 AND amounts[i] >= 0) IS NOT TRUE THEN
            RETURN false;
        END IF;
        total_quantity := total_quantity - quantities[i];
        total_amount := total_amount - amounts[i];
    END LOOP;
    RETURN total_quantity = 0 AND total_amount = 0;
END $$;

-- An order's lines are in its own row, so they share its state: it has all of them or none.
ALTER TABLE orders
    ALTER item DROP NOT NULL, -- null if it has several lines, which are then in the arrays
    ADD line_items integer[],
    ADD line_quantities integer[],
    ADD line_amounts bigint[],
    ADD sequence integer NOT NULL DEFAULT 0, -- with max_units, 1 + that of the latest paid order
    ADD blocked_item integer, -- of a waiting order; see waiting_lines.is_watched
    ADD CONSTRAINT orders_have_valid_lines CHECK (CASE
        WHEN item IS NULL
            THEN are_lines_valid(line_items, line_quantities, line_amounts, quantity, amount)
                AND (blocked_item IS NULL OR blocked_item = ANY (line_items))
        ELSE num_nonnulls(line_items, line_quantities, line_amounts, blocked_item) = 0 END);

CREATE VIEW order_lines AS
SELECT id, sale, buyer, state, rank, pay_by, closed_at,
    generate_series(0, coalesce(cardinality(line_items), 1) - 1) AS line_index,
    unnest(coalesce(line_items, ARRAY[item])) AS item,
    unnest(coalesce(line_quantities, ARRAY[quantity])) AS quantity,
    unnest(coalesce(line_amounts, ARRAY[amount])) AS amount
FROM orders;

DROP INDEX orders_one_live_per_buyer;
CREATE UNIQUE INDEX orders_one_live_per_buyer ON orders (sale, buyer, sequence)
    WHERE state IN ('unpaid', 'paid') OR closed_at IS NULL;

-- Without max_units every sequence is zero, so the index allows a buyer one live order. With it,
-- a buyer has one order that is not paid yet, and at most max_units in all live orders.
CREATE FUNCTION check_buyer_limits() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    limited_sales integer[];
    has_wrong_sequence boolean;
BEGIN
    SELECT array_agg(sale) FILTER (WHERE max_units IS NOT NULL),
        bool_or(CASE WHEN max_units IS NULL THEN lowest <> 0 OR highest <> 0 ELSE lowest < 1 END)
    INTO limited_sales, has_wrong_sequence
    FROM (SELECT sale, min(sequence) AS lowest, max(sequence) AS highest,
                 (SELECT max_units FROM sales WHERE number = sale)
          FROM new_orders WHERE closed_at IS NULL GROUP BY sale) AS changed;
    IF has_wrong_sequence THEN
        RAISE unique_violation USING CONSTRAINT = 'orders_keep_buyer_limits', MESSAGE =
            'an order''s sequence must be positive in a sale with max_units, and otherwise zero';
    END IF;
    IF limited_sales IS NULL THEN
        RETURN NULL;
    END IF;

    PERFORM FROM logs WHERE sale = ANY (limited_sales) ORDER BY sale FOR UPDATE;
    PERFORM FROM new_orders AS changed, LATERAL (
        SELECT sum(quantity) AS units, count(*) FILTER (WHERE state <> 'paid') AS open_count
        FROM orders WHERE sale = changed.sale AND buyer = changed.buyer AND closed_at IS NULL) AS live
    WHERE changed.closed_at IS NULL AND changed.sequence > 0
        AND (open_count > 1 OR units > (SELECT max_units FROM sales WHERE number = changed.sale));
    IF FOUND THEN
        RAISE unique_violation USING CONSTRAINT = 'orders_keep_buyer_limits', MESSAGE =
            'a buyer would have two open orders, or more units than max_units';
    END IF;
    RETURN NULL;
END $$;

ALTER FUNCTION check_buyer_limits SET enable_seqscan = off SET jit = off;

CREATE TRIGGER orders_keep_limits_when_inserted AFTER INSERT ON orders
    REFERENCING NEW TABLE AS new_orders
    FOR EACH STATEMENT EXECUTE FUNCTION check_buyer_limits();

CREATE TRIGGER orders_keep_limits_when_updated AFTER UPDATE ON orders
    REFERENCING NEW TABLE AS new_orders
    FOR EACH STATEMENT EXECUTE FUNCTION check_buyer_limits();

CREATE OR REPLACE FUNCTION count_held_units() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    moved held_units[];
    item_count integer;
BEGIN
    moved := ARRAY(
        SELECT (sale, item, coalesce(sum(quantity) FILTER (WHERE state = 'unpaid'), 0),
                coalesce(sum(quantity) FILTER (WHERE state = 'paid'), 0))::held_units
        FROM (SELECT sale, state, item, quantity FROM new_orders WHERE item IS NOT NULL
              UNION ALL
              SELECT sale, state, unnest(line_items), unnest(line_quantities)
              FROM new_orders WHERE item IS NULL) AS lines
        GROUP BY sale, item);
    IF TG_OP = 'UPDATE' THEN
        moved := ARRAY(
            SELECT (sale, item, sum(unpaid), sum(paid))::held_units
            FROM (SELECT * FROM unnest(moved)
                  UNION ALL
                  SELECT sale, item, -quantity * (state = 'unpaid')::integer,
                      -quantity * (state = 'paid')::integer
                  FROM (SELECT sale, state, item, quantity FROM old_orders WHERE item IS NOT NULL
                        UNION ALL
                        SELECT sale, state, unnest(line_items), unnest(line_quantities)
                        FROM old_orders WHERE item IS NULL) AS lines) AS both_sides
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

-- Allocation finds an order by one line: the one that last lacked units, or else its first. An
-- order that waits for one item is therefore not read again whenever another has free units.
ALTER TABLE waiting_lines
    ADD is_watched boolean NOT NULL DEFAULT true,
    DROP CONSTRAINT waiting_lines_pkey,
    ADD PRIMARY KEY (sale, item, is_watched, quantity, rank);

CREATE TYPE waiting_line AS (sale integer, item integer, is_watched boolean, quantity integer,
                             rank bigint, order_id text, is_lost boolean, sign integer);

CREATE OR REPLACE FUNCTION track_waiting_orders() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    undrawn CONSTANT bigint := 4294967296;
    lines waiting_line[];
BEGIN
    lines := ARRAY(
        SELECT (sale, item, item = watched, quantity, rank, id, state = 'lost', 1)::waiting_line
        FROM (SELECT sale, rank, id, state, coalesce(item, blocked_item, line_items[1]) AS watched,
                  unnest(coalesce(line_items, ARRAY[item])) AS item,
                  unnest(coalesce(line_quantities, ARRAY[quantity])) AS quantity
              FROM new_orders WHERE state IN ('waiting', 'lost')) AS line);
    IF TG_OP = 'UPDATE' THEN
        lines := lines || ARRAY(
            SELECT (sale, item, item = watched, quantity, rank, id, state = 'lost', -1)::waiting_line
            FROM (SELECT sale, rank, id, state,
                      coalesce(item, blocked_item, line_items[1]) AS watched,
                      unnest(coalesce(line_items, ARRAY[item])) AS item,
                      unnest(coalesce(line_quantities, ARRAY[quantity])) AS quantity
                  FROM old_orders WHERE state IN ('waiting', 'lost')) AS line);
    END IF;
    IF cardinality(lines) = 0 THEN
        RETURN NULL;
    END IF;

    IF TG_OP = 'UPDATE' THEN
        -- A scalar subquery is one index lookup for each row, whatever the statistics say.
        DELETE FROM waiting_lines WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM waiting_lines AS line
                    WHERE (line.sale, line.item, line.is_watched, line.quantity, line.rank)
                        = (o.sale, o.item, o.is_watched, o.quantity, o.rank))
            FROM unnest(lines) AS o WHERE sign < 0 AND NOT is_lost AND rank <> undrawn));
    END IF;
    INSERT INTO waiting_lines (sale, item, is_watched, quantity, rank, order_id)
    SELECT sale, item, is_watched, quantity, rank, order_id FROM unnest(lines)
    WHERE sign > 0 AND NOT is_lost AND rank <> undrawn
    ORDER BY sale, item, is_watched, quantity, rank;

    UPDATE items SET waiting = items.waiting + c.waiting,
        waiting_units = items.waiting_units + c.waiting_units, lost = items.lost + c.lost
    FROM (SELECT sale, item, sum(sign * (NOT is_lost)::integer) AS waiting,
                 sum(sign * quantity * (NOT is_lost)::integer) AS waiting_units,
                 sum(sign * is_lost::integer) AS lost
          FROM unnest(lines) GROUP BY sale, item) AS c
    WHERE items.sale = c.sale AND items.item = c.item;
    RETURN NULL;
END $$;
