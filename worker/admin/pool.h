/*
 * The admin server's connections to PostgreSQL, Redis and RabbitMQ. A request borrows one set while
 * its handler runs, and returns it before the response is sent. Slow requests may borrow only half
 * of the sets, so that the others never wait for them. Thread-safe.
 */
#ifndef SK_WORKER_ADMIN_POOL_H
#define SK_WORKER_ADMIN_POOL_H

#include <pthread.h>

#include "worker/runtime/connections.h"

constexpr int SK_ADMIN_POOL_SIZE = 8;

typedef struct {
    pthread_mutex_t lock; /* guards `is_borrowed` and `slow_count` */
    pthread_cond_t returned;
    size_t slow_count;
    bool is_borrowed[SK_ADMIN_POOL_SIZE];
    sk_connections_t connections[SK_ADMIN_POOL_SIZE];
} sk_admin_pool_t;

/* Does not connect. Call sk_admin_pool_close even after a failure. */
[[nodiscard]] bool sk_admin_pool_open(sk_admin_pool_t *pool, const sk_settings_t *settings);
void sk_admin_pool_close(sk_admin_pool_t *pool);

/* Returns null if no set becomes available within a few seconds. */
[[nodiscard]] sk_connections_t *sk_admin_pool_borrow(sk_admin_pool_t *pool, bool is_slow);
void sk_admin_pool_return(sk_admin_pool_t *pool, sk_connections_t *connections, bool is_slow);

#endif
