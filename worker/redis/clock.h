/* Redis's clock, by which nginx starts and ends sales and stamps orders. */
#ifndef SK_WORKER_REDIS_CLOCK_H
#define SK_WORKER_REDIS_CLOCK_H

#include "worker/runtime/connections.h"

/* Reads the clock of the Redis server that holds `key`. */
[[nodiscard]] bool sk_fetch_redis_time(sk_connections_t *connections, sk_text_t key,
                                       int64_t *now_ms);

#endif
