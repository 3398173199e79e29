-- Running workers, each of which rewrites its row every second. They share the queues by it.

CREATE TABLE workers (
    id text COLLATE "C" PRIMARY KEY, -- host name, process id and a number from the clock
    seen_at timestamptz NOT NULL,
    messages_in_hand bigint NOT NULL,
    backlog_age_ms bigint NOT NULL
);
