-- Serializes the comparisons with Redis. Returns the same as is_checked.sql.
SELECT checked_instance = get_database_instance() FROM deployment FOR UPDATE
