-- Upserts the row of worker $1, with its backlog's size $2 and age $3, and aggregates the others.
WITH upserted AS (
    INSERT INTO workers (id, seen_at, messages_in_hand, backlog_age_ms, format_version)
    VALUES ($1, now(), $2, $3, current_setting('seckill.format_version')::integer)
    ON CONFLICT (id) DO UPDATE SET seen_at = now(), messages_in_hand = $2, backlog_age_ms = $3
), expired AS (
    DELETE FROM workers WHERE id <> $1 AND seen_at < now() - interval '1 minute'
)
SELECT count(*) AS other_count, count(*) FILTER (WHERE id < $1) AS rank,
    sum(messages_in_hand)::bigint AS backlog_messages, max(backlog_age_ms) AS backlog_age_ms
FROM workers WHERE id <> $1 AND seen_at > now() - interval '4 s'
