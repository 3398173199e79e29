-- Keeps workers of different data formats from working at the same time. The format version covers
-- the encodings in Redis, in queued messages and in the change log.

ALTER TABLE workers ADD COLUMN format_version integer; -- null: format 1

-- One row: the newest format that any program has written. It only rises.
CREATE TABLE active_format (version integer NOT NULL);
CREATE UNIQUE INDEX active_format_has_one_row ON active_format ((true));
INSERT INTO active_format VALUES (1);

-- A program declares its format in each write transaction. Format 1 declares nothing.
CREATE FUNCTION require_active_format() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    declared integer := coalesce(nullif(current_setting('seckill.format_version', true), ''), '1');
    active integer := (SELECT version FROM active_format);
BEGIN
    IF declared < active THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format(
            'the data is in format %s, and this program writes format %s; '
            'upgrade seckill on this host', active, declared);
    END IF;
    RETURN NULL;
END $$;

-- An older worker cannot read a newer record, and would rebuild the sale in its own format.
CREATE TRIGGER sales_rebuild_in_active_format BEFORE UPDATE OF step, stale_epoch, last_epoch ON sales
    FOR EACH STATEMENT EXECUTE FUNCTION require_active_format();

-- Without a heartbeat, an older worker is assigned no queue.
CREATE TRIGGER workers_use_active_format BEFORE INSERT ON workers
    FOR EACH STATEMENT EXECUTE FUNCTION require_active_format();
