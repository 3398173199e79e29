-- $1 and $2 are the catalog's fields and values, preceded by the expected completeness marker.
-- Returns each field to set, and each field to delete with a null value.
WITH expected (field, value) AS (
    SELECT convert_to(number::text, 'UTF8'), convert_to(name, 'UTF8')
    FROM sales WHERE step <> 'retired' AND step <> 'retiring'
    UNION ALL SELECT ($1)[1], ($2)[1]
)
SELECT field, expected.value
FROM expected FULL JOIN unnest(($1)[2:], ($2)[2:]) AS actual (field, value) USING (field)
WHERE expected.value IS DISTINCT FROM actual.value
    -- After a restore, an unknown sale is evidence of a data loss until the stores are compared.
    AND (expected.value IS NOT NULL
        OR (SELECT checked_instance = get_database_instance() FROM deployment))
