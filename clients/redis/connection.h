/*
 * A non-blocking connection to one Redis server or Sentinel: login, validation and pipelining. It
 * borrows the caller's pipelines for one sk_redis_execute call.
 */
#ifndef SK_CLIENTS_REDIS_CONNECTION_H
#define SK_CLIENTS_REDIS_CONNECTION_H

#include "clients/redis/pipeline_queue.h"
#include "clients/net/stream.h"

/* How long a call waits for optional work, which then continues in the background. */
constexpr int SK_REDIS_SOFT_TIMEOUT_MS = 50;

/* State shared by all connections of one client. */
typedef struct {
    const sk_address_t *address;
    uint64_t last_connection_id;
    sk_pipeline_queue_t unrouted; /* awaiting routing or rerouting */
    sk_pipeline_queue_t rejected; /* not yet checked for a redirect */
    bool is_topology_stale;       /* a server failed or is no longer the primary */
    char error[SK_ERROR_SIZE];
} sk_redis_shared_t;

typedef struct sk_redis_connection_s {
    struct sk_redis_connection_s *next;
    sk_redis_shared_t *shared;
    bool is_sentinel;
    bool is_member; /* in the URL or the latest topology */

    sk_stream_t stream;
    redisReader *reader;
    uint64_t id; /* unique per socket; zero while disconnected */
    sk_buf_t output;
    size_t output_offset;
    bool readable;
    sk_pipeline_queue_t waiting; /* held until the server is validated */
    sk_pipeline_queue_t sent;
    size_t in_flight_count; /* the caller's pipelines in `sent` */

    /* Internal pipelines, which may stay in flight between sk_redis_execute calls. */
    sk_pipeline_t handshake;
    sk_pipeline_t validation;
    sk_pipeline_t query; /* for topology discovery */
    bool is_query_pending;
    int64_t query_sent_ms; /* zero once its result is collected */

    bool is_healthy; /* a validation or query succeeded on this socket */
    uint64_t instance;
    int64_t validated_ms; /* when INFO last passed validation, or zero */
    int64_t validation_sent_ms;
    int64_t connect_started_ms;
    int64_t progress_ms;
    bool has_timed_out; /* the previous socket timed out */
    sk_backoff_t backoff;
    char error[SK_ERROR_SIZE];
} sk_redis_connection_t;

/* Returns null if out of memory. */
[[nodiscard]] sk_redis_connection_t *
sk_redis_connection_create(sk_redis_shared_t *shared, const sk_host_t *host, bool is_sentinel);
void sk_redis_connection_free(sk_redis_connection_t *connection);

static inline bool
sk_redis_connection_is_backing_off(const sk_redis_connection_t *connection, int64_t now_ms)
{
    return now_ms < connection->backoff.until_ms;
}

/* Whether any of the caller's pipelines is waiting or in flight. */
static inline bool
sk_redis_connection_has_pending(const sk_redis_connection_t *connection)
{
    return connection->in_flight_count > 0 ||
           sk_pipeline_queue_peek(&connection->waiting) != nullptr;
}

/* Queues `pipeline`. During backoff it stays unsent, and the shared error is set. */
void sk_redis_connection_submit(sk_redis_connection_t *connection, sk_pipeline_t *pipeline,
                                int64_t now_ms);

/* Sends `query`, which the caller has built. `is_query_pending` is set until it completes. */
void sk_redis_connection_send_query(sk_redis_connection_t *connection, int64_t now_ms);

/* Performs all possible I/O. Sets `event` for poll, and lowers `wake_ms` to the next timeout. */
void sk_redis_connection_advance(sk_redis_connection_t *connection, int64_t now_ms,
                                 struct pollfd *event, int64_t *wake_ms);

/* Detaches the caller's pipelines and reports `reason`. Disconnects if any is in flight. */
void sk_redis_connection_abandon(sk_redis_connection_t *connection, const char *reason);

#endif
