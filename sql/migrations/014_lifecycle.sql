-- Hidden sales, test sales, and the deletion of a sale.

ALTER TABLE sales
    ADD COLUMN hidden boolean NOT NULL DEFAULT false,
    ADD COLUMN test boolean NOT NULL DEFAULT false;

CREATE TRIGGER sales_test_is_fixed BEFORE UPDATE OF test ON sales
    FOR EACH STATEMENT EXECUTE FUNCTION refuse('a sale cannot become, or stop being, a test sale');

-- Only a trigger, which is sales_delete_their_rows, may delete orders and payments.
DROP TRIGGER orders_are_never_deleted ON orders;
CREATE TRIGGER orders_are_never_deleted BEFORE DELETE OR TRUNCATE ON orders
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0)
    EXECUTE FUNCTION refuse('an order cannot be deleted; cancel it instead');

DROP TRIGGER payments_are_never_deleted ON payments;
CREATE TRIGGER payments_are_never_deleted BEFORE DELETE OR TRUNCATE ON payments
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0)
    EXECUTE FUNCTION refuse('a payment cannot be deleted');

-- Why the sale cannot be deleted, as a phrase that follows its name; null if it can.
CREATE FUNCTION get_deletion_error(sale_number integer) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN test THEN NULL
        WHEN EXISTS (SELECT FROM payments WHERE sale = number)
            OR EXISTS (SELECT FROM items WHERE sale = number AND paid > 0)
            THEN 'has payments, and was not created with --test; see `seckill sale anonymize`'
        WHEN EXISTS (SELECT FROM items WHERE sale = number AND unpaid + waiting > 0)
            THEN 'has unpaid or waiting orders; end it and let them close, or cancel them'
        END
    FROM sales WHERE number = sale_number
$$;

-- A table with rows of a sale is either listed here, or references sales ON DELETE CASCADE. The
-- list is explicit because the schema may also contain a shop's own tables.
CREATE FUNCTION delete_sale_rows() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    first_id CONSTANT text COLLATE "C" := first_order_id(OLD.number);
    end_id CONSTANT text COLLATE "C" := first_order_id(OLD.number + 1);
    error text;
BEGIN
    PERFORM FROM logs WHERE sale = OLD.number FOR UPDATE;
    error := coalesce(get_deletion_error(OLD.number), CASE WHEN OLD.step <> 'retired'
        THEN 'is still in Redis; use `seckill sale delete`' END);
    IF error IS NOT NULL THEN
        RAISE restrict_violation USING MESSAGE = OLD.name || ' ' || error, CONSTRAINT = TG_NAME;
    END IF;

    DELETE FROM late_reservations WHERE id >= first_id AND id < end_id;
    DELETE FROM payments WHERE sale = OLD.number;
    DELETE FROM waiting_lines WHERE sale = OLD.number;
    DELETE FROM orders WHERE id >= first_id AND id < end_id;
    DELETE FROM batches WHERE id >= substr(int4send(OLD.number), 2)
        AND id < substr(int4send(OLD.number + 1), 2);
    DELETE FROM expiries WHERE sale = OLD.number;
    DELETE FROM availability WHERE sale = OLD.number;
    DELETE FROM allocations WHERE sale = OLD.number;
    DELETE FROM items WHERE sale = OLD.number;
    DELETE FROM data_losses WHERE sale = OLD.number;
    DELETE FROM seq_floors WHERE sale = OLD.number;
    DELETE FROM changes WHERE sale = OLD.number;
    DELETE FROM event_cursors WHERE sale = OLD.number;
    DELETE FROM logs WHERE sale = OLD.number;
    RETURN OLD;
END $$;

CREATE TRIGGER sales_delete_their_rows BEFORE DELETE ON sales
    FOR EACH ROW EXECUTE FUNCTION delete_sale_rows();
