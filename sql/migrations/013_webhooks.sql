-- Webhook endpoints, and how far each has accepted each sale's shop events.

CREATE TABLE webhook_endpoints (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    url text COLLATE "C" NOT NULL CONSTRAINT webhook_endpoints_url_is_unique UNIQUE,
    signing_key bytea NOT NULL,
    event_mask bigint NOT NULL, -- bit N selects event N of core/protocol/change.h; zero selects all
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A sale that is newer than the endpoint has no row until its first delivery. The foreign key is
-- not to `logs`, so that an insert does not wait for a consumer's lock.
CREATE TABLE webhook_cursors (
    endpoint integer NOT NULL REFERENCES webhook_endpoints ON DELETE CASCADE,
    sale integer NOT NULL REFERENCES event_cursors ON DELETE CASCADE,
    change bigint NOT NULL DEFAULT 0, -- no later event is in a row below this
    event bigint NOT NULL DEFAULT 0,

    -- These describe the attempts to deliver the next event.
    failure_count integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    last_error text,
    retry_at timestamptz NOT NULL DEFAULT '-infinity', -- infinity: stopped until a replay

    lease_id bigint, -- random; known only to the worker that is delivering
    leased_until timestamptz NOT NULL DEFAULT '-infinity',
    is_replayed boolean NOT NULL DEFAULT false, -- during this lease, whose progress is discarded
    PRIMARY KEY (endpoint, sale)
) WITH (fillfactor = 50);

-- One row for each endpoint and sale with undelivered events.
CREATE VIEW webhook_backlogs AS
SELECT endpoints.id AS endpoint, logs.sale, coalesce(cursors.event, 0) AS event, last_error,
    failing_since, retry_at, coalesce(greatest(retry_at, leased_until) <= now(), true) AS is_due,
    (SELECT greatest(extract(epoch FROM now() - made_at) * 1000, 0)::bigint FROM changes
     WHERE changes.sale = logs.sale AND changes.number >= coalesce(cursors.change, 0)
         AND changes.last_event > coalesce(cursors.event, 0)
     ORDER BY changes.number LIMIT 1) AS lag_ms
FROM webhook_endpoints AS endpoints CROSS JOIN logs
LEFT JOIN webhook_cursors AS cursors ON cursors.endpoint = endpoints.id AND cursors.sale = logs.sale
WHERE logs.last_event > coalesce(cursors.event, 0);
