/*
 * A blocking, pipelining Redis client with deadlines, for one server, Sentinel or Cluster. It is
 * not thread-safe.
 */
#ifndef SK_CLIENTS_REDIS_CLIENT_H
#define SK_CLIENTS_REDIS_CLIENT_H

#include "clients/net/address.h"
#include "clients/redis/pipeline.h"

typedef struct sk_redis_s sk_redis_t;

/*
 * Creates a client, which connects on first use; null if out of memory. `address` must outlive it.
 * `cancel_fd`, unless -1, interrupts every wait once it is readable.
 */
[[nodiscard]] sk_redis_t *sk_redis_open(const sk_address_t *address, int cancel_fd);
void sk_redis_close(sk_redis_t *redis);

/*
 * Sends `pipelines`, concurrently across servers and in order on each, and waits for the replies
 * until `deadline_ms`. Returns true if every status is SK_PIPELINE_SUCCEEDED.
 *
 * Only a primary with eviction disabled is used. Pipelines for a server that is in backoff fail
 * immediately, so that they do not delay the others.
 */
[[nodiscard]] bool sk_redis_execute(sk_redis_t *redis, sk_pipeline_t *const *pipelines,
                                    size_t count, int64_t deadline_ms);

/* The latest error message, which names the server and contains no secret. */
const char *sk_redis_get_error(const sk_redis_t *redis);

#endif
