/* Executes pipelines: routes each to its connection, and polls all connections together. */
#include "clients/redis/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "clients/net/clock.h"
#include "clients/redis/topology.h"

/* During a slot migration, two servers can briefly redirect to each other. */
constexpr int REDIRECTS_PER_PIPELINE = 3;

struct sk_redis_s {
    sk_topology_t topology;
    int cancel_fd;
    bool is_cancelled;
    size_t remaining_redirects;
    struct pollfd events[SK_REDIS_SERVERS_MAX + 1]; /* indexed like `topology.connections` */
};

sk_redis_t *
sk_redis_open(const sk_address_t *address, int cancel_fd)
{
    sk_redis_t *redis = calloc(1, sizeof(*redis));

    if (redis == nullptr) {
        return nullptr;
    }
    redis->cancel_fd = cancel_fd;
    if (!sk_topology_init(&redis->topology, address)) {
        sk_redis_close(redis);
        return nullptr;
    }
    return redis;
}

void
sk_redis_close(sk_redis_t *redis)
{
    if (redis != nullptr) {
        sk_topology_free(&redis->topology);
        free(redis);
    }
}

const char *
sk_redis_get_error(const sk_redis_t *redis)
{
    return redis->topology.shared.error;
}

static void
queue_for_routing(sk_redis_shared_t *shared, sk_pipeline_t *pipeline)
{
    if (!sk_pipeline_prepare(pipeline) || !sk_pipeline_queue_push(&shared->unrouted, pipeline)) {
        snprintf(shared->error, SK_ERROR_SIZE, "out of memory for a Redis command");
    }
}

static void
route_pipelines(sk_topology_t *topology, int64_t now_ms)
{
    sk_pipeline_t *pipeline;

    while ((pipeline = sk_pipeline_queue_pop(&topology->shared.unrouted)) != nullptr) {
        sk_redis_connection_t *connection = sk_topology_find_connection(topology, pipeline->slot);
        if (connection != nullptr) {
            sk_redis_connection_submit(connection, pipeline, now_ms);
        }
    }
}

static void
follow_redirects(sk_redis_t *redis)
{
    sk_pipeline_t *pipeline;

    while ((pipeline = sk_pipeline_queue_pop(&redis->topology.shared.rejected)) != nullptr) {
        if (sk_topology_apply_redirect(&redis->topology, pipeline) &&
            redis->remaining_redirects > 0) {
            redis->remaining_redirects--;
            queue_for_routing(&redis->topology.shared, pipeline);
        }
    }
}

/* Performs pending I/O, then polls until `wake_ms`. Returns false when finished or cancelled. */
[[nodiscard]] static bool
run_iteration(sk_redis_t *redis, int64_t now_ms, int64_t wake_ms)
{
    sk_topology_t *topology = &redis->topology;
    size_t count = 0;
    bool has_pending = false;

    bool can_route = sk_topology_discover(topology, now_ms, &wake_ms);
    if (can_route) {
        route_pipelines(topology, now_ms);
    }
    for (sk_redis_connection_t *connection = topology->connections; connection != nullptr;
         connection = connection->next) {
        sk_redis_connection_advance(connection, now_ms, &redis->events[count++], &wake_ms);
        has_pending |= sk_redis_connection_has_pending(connection);
        wake_ms =
            connection->query_sent_ms != 0 && !connection->is_query_pending ? now_ms : wake_ms;
    }
    follow_redirects(redis);
    if (sk_pipeline_queue_peek(&topology->shared.unrouted) != nullptr) {
        wake_ms = can_route ? now_ms : wake_ms;
    } else if (!has_pending) {
        return false;
    }

    if (!sk_net_wait(redis->events, count, redis->cancel_fd, wake_ms)) {
        redis->is_cancelled = true;
        return false;
    }
    sk_redis_connection_t *connection = topology->connections;
    for (size_t i = 0; i < count; i++, connection = connection->next) {
        connection->readable = redis->events[i].revents != 0;
    }
    return true;
}

/* Detaches the caller's unfinished pipelines after a timeout or a cancellation. */
static void
abandon_pipelines(sk_redis_t *redis, int64_t timeout_ms)
{
    sk_topology_t *topology = &redis->topology;
    char reason[64] = "cancelled while waiting for a reply";

    if (!redis->is_cancelled) {
        snprintf(reason, sizeof(reason), "no reply within %" PRId64 " ms", timeout_ms);
    }
    if (sk_pipeline_queue_peek(&topology->shared.unrouted) != nullptr) {
        snprintf(topology->shared.error, SK_ERROR_SIZE, "Redis: %s", reason);
        sk_pipeline_queue_clear(&topology->shared.unrouted);
    }
    for (sk_redis_connection_t *connection = topology->connections; connection != nullptr;
         connection = connection->next) {
        sk_redis_connection_abandon(connection, reason);
    }
}

bool
sk_redis_execute(sk_redis_t *redis, sk_pipeline_t *const *pipelines, size_t count,
                 int64_t deadline_ms)
{
    sk_topology_t *topology = &redis->topology;
    int64_t now_ms = sk_get_monotonic_ms();
    int64_t timeout_ms = deadline_ms > now_ms ? deadline_ms - now_ms : 0;

    redis->is_cancelled = false;
    redis->remaining_redirects = count * REDIRECTS_PER_PIPELINE;
    for (size_t i = 0; i < count; i++) {
        queue_for_routing(&topology->shared, pipelines[i]);
    }
    while (now_ms < deadline_ms && run_iteration(redis, now_ms, deadline_ms)) {
        now_ms = sk_get_monotonic_ms();
    }
    if (now_ms >= deadline_ms || redis->is_cancelled) {
        abandon_pipelines(redis, timeout_ms);
    }
    sk_topology_prune(topology);

    bool succeeded = true;
    for (size_t i = 0; i < count; i++) {
        succeeded &= pipelines[i]->status == SK_PIPELINE_SUCCEEDED;
    }
    return succeeded;
}
