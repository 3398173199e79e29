-- The time, rounded up to the millisecond precision in which it is read.
SELECT statement_timestamp() + interval '1 ms'
