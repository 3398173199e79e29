-- Whether this instance of the database has been compared with Redis.
SELECT checked_instance = get_database_instance() FROM deployment
