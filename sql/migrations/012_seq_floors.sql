-- Keeps event numbers unique after a restore that Redis can neither prove nor rule out.

-- Changes with a promotion, a point-in-time recovery or a logical restore, but not with a restart.
CREATE FUNCTION get_database_history() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', left(pg_walfile_name(pg_current_wal_lsn()), 8), oid,
                     to_regclass('logs')::oid)
    FROM pg_database WHERE datname = current_database()
$$;

ALTER TABLE deployment ADD COLUMN checked_history text NOT NULL DEFAULT get_database_history();

-- A sale that could not be compared with Redis. Its events continue above seq_floor.
CREATE TABLE seq_floors (
    sale integer PRIMARY KEY,
    seq_floor bigint NOT NULL
);

CREATE OR REPLACE FUNCTION protect_event_seq() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    state deployment := (SELECT deployment FROM deployment);
    minimum bigint := greatest((SELECT seq_floor FROM seq_floors WHERE sale = OLD.sale),
                               CASE WHEN OLD.sale <= state.last_lost_sale THEN state.seq_floor END);
BEGIN
    IF state.checked_instance <> get_database_instance()
        AND current_setting('seckill.format_version', true) <> '' THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE =
            'the database has restarted or been replaced, and has not been compared with Redis yet';
    END IF;
    IF OLD.last_event < minimum THEN
        NEW.last_event := NEW.last_event - OLD.last_event + minimum;
    END IF;
    RETURN NEW;
END $$;
