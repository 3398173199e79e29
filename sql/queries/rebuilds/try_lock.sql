-- True if no process is loading epoch $2 of sale $1.
SELECT pg_try_advisory_xact_lock($1, $2)
