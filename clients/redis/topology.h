/*
 * Maps hash slots to connections, from the URL, a Sentinel or CLUSTER SLOTS. No function blocks.
 * The topology owns its connections.
 */
#ifndef SK_CLIENTS_REDIS_TOPOLOGY_H
#define SK_CLIENTS_REDIS_TOPOLOGY_H

#include "clients/redis/connection.h"

constexpr int SK_REDIS_SERVERS_MAX = 1024;

typedef struct {
    sk_redis_shared_t shared;
    sk_redis_connection_t *connections; /* the URL's hosts come first */
    size_t connection_count;
    sk_redis_connection_t *primary;      /* outside a cluster */
    sk_redis_connection_t **slot_owners; /* in a cluster, by slot */

    /* Discovery queries the servers at short intervals, one by one, until one replies. */
    bool is_discovering;
    int64_t discovery_started_ms; /* when the latest discovery began */
    int64_t updated_ms;           /* when the current topology was queried, or zero */
    int64_t next_query_ms;        /* when to query the next server */
    int64_t wait_until_ms;        /* routing waits for discovery until then */
    size_t next_index;            /* of the next server to query */
    size_t unqueried_count;
    char error[SK_ERROR_SIZE]; /* why the latest discovery failed */
} sk_topology_t;

/* Returns false if out of memory. The caller must call sk_topology_free in either case. */
[[nodiscard]] bool sk_topology_init(sk_topology_t *topology, const sk_address_t *address);
void sk_topology_free(sk_topology_t *topology);

/* Advances discovery, and lowers `wake_ms` to its next step. False while routing must wait. */
[[nodiscard]] bool sk_topology_discover(sk_topology_t *topology, int64_t now_ms, int64_t *wake_ms);

/* Returns the connection for `slot`, or null with the shared error set. */
sk_redis_connection_t *sk_topology_find_connection(sk_topology_t *topology, uint16_t slot);

/* Applies a rejected pipeline's MOVED error. Returns whether it is safe to send it again. */
[[nodiscard]] bool sk_topology_apply_redirect(sk_topology_t *topology,
                                              const sk_pipeline_t *pipeline);

/* Frees the connections to servers that are no longer members. No pipeline may be pending. */
void sk_topology_prune(sk_topology_t *topology);

#endif
