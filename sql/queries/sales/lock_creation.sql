-- Serializes creating and reviving sales, so that together they cannot exceed the live sale limit.
SELECT pg_advisory_xact_lock('sales'::regclass::oid::integer, 0)
