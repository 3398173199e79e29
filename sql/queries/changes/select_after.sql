-- The next rows of sale $1 after number $2: one at least, and about 256 KB at most.
SELECT number, payload, event_count > 0 AND made_at < now() - interval '2 s' AS is_late FROM (
    SELECT number, payload, event_count, made_at,
        sum(octet_length(payload)) OVER (ORDER BY number) - octet_length(payload) AS bytes_before
    FROM changes WHERE sale = $1 AND number > $2 ORDER BY number LIMIT 256
) AS next
WHERE bytes_before < 262144
ORDER BY number
