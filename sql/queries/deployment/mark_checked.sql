UPDATE deployment
SET checked_instance = get_database_instance(), checked_history = get_database_history()
