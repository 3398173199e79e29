-- The server's current time, for the clock skew check.
SELECT clock_timestamp()
