-- The deployment's id, and what protects a sale after PostgreSQL has lost commits.

-- Changes whenever the data may have been replaced: by a restart, a failover or a logical restore.
CREATE FUNCTION get_database_instance() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), oid,
                     to_regclass('logs')::oid)
    FROM pg_database WHERE datname = current_database()
$$;

CREATE TABLE deployment (
    seed uuid NOT NULL DEFAULT gen_random_uuid(), -- of its id; see deployment/select_id.sql
    checked_instance text NOT NULL DEFAULT get_database_instance(), -- was compared with Redis
    -- After a data loss, the events of every sale up to last_lost_sale continue above seq_floor.
    seq_floor bigint NOT NULL DEFAULT 0,
    last_lost_sale integer NOT NULL DEFAULT 0
);

CREATE UNIQUE INDEX deployment_has_one_row ON deployment ((true));
INSERT INTO deployment DEFAULT VALUES;

-- A sale of which Redis had more changes than PostgreSQL. No sale of this name is loaded into Redis
-- until the operator decides. If the sale's own row was lost, `sale` is in no other table.
CREATE TABLE data_losses (
    name text COLLATE "C" PRIMARY KEY,
    sale integer NOT NULL,
    change_count bigint NOT NULL,
    detected_at timestamptz NOT NULL DEFAULT now()
);

-- Redis's copy of each order that PostgreSQL lacked, or had in another state.
CREATE TABLE recovered_orders (
    name text COLLATE "C" NOT NULL REFERENCES data_losses ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    state text NOT NULL,
    encoding bytea NOT NULL, -- core/model/order.h
    PRIMARY KEY (name, id)
);

-- A program of format 1 declares no format, and cannot compare the stores.
CREATE FUNCTION protect_event_seq() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    state deployment := (SELECT deployment FROM deployment);
BEGIN
    IF state.checked_instance <> get_database_instance()
        AND current_setting('seckill.format_version', true) <> '' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            'the database has restarted or been replaced, and has not been compared with Redis yet';
    END IF;
    IF OLD.last_event < state.seq_floor AND OLD.sale <= state.last_lost_sale THEN
        NEW.last_event := NEW.last_event - OLD.last_event + state.seq_floor;
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER logs_seq_is_never_reused BEFORE UPDATE OF last_event ON logs FOR EACH ROW
    WHEN (NEW.last_event > OLD.last_event) EXECUTE FUNCTION protect_event_seq();

-- While this is in the future, a rebuild stops after its barrier.
ALTER TABLE sales ADD COLUMN load_after timestamptz;

-- A sale that was retired because it had sold out returns when it has a free unit again.
CREATE FUNCTION revive_restocked_sale() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM sales
    WHERE number = NEW.sale AND step IN ('retiring', 'retired')
        AND coalesce(least(ended_at, ends_at), 'infinity') > now()
        AND EXISTS (SELECT FROM items WHERE sale = number AND stock > unpaid + paid);
    IF FOUND THEN
        UPDATE sales SET step = 'new', stale_epoch = epoch WHERE number = NEW.sale;
    END IF;
    RETURN NULL;
END $$;

-- Deferred, because a write-off frees the units in one statement and removes them in another.
CREATE CONSTRAINT TRIGGER items_revive_their_sale AFTER UPDATE ON items
    INITIALLY DEFERRED FOR EACH ROW
    WHEN (OLD.stock = OLD.unpaid + OLD.paid AND NEW.stock > NEW.unpaid + NEW.paid)
    EXECUTE FUNCTION revive_restocked_sale();
