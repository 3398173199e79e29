#include "worker/admin/pool.h"

#include <time.h>

constexpr int SLOW_REQUESTS_MAX = SK_ADMIN_POOL_SIZE / 2;
constexpr int BORROW_TIMEOUT_S = 5;

bool
sk_admin_pool_open(sk_admin_pool_t *pool, const sk_settings_t *settings)
{
    *pool =
        (sk_admin_pool_t){.lock = PTHREAD_MUTEX_INITIALIZER, .returned = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < SK_ADMIN_POOL_SIZE; i++) {
        if (!sk_connections_open(&pool->connections[i], settings)) {
            return false;
        }
    }
    return true;
}

void
sk_admin_pool_close(sk_admin_pool_t *pool)
{
    for (size_t i = 0; i < SK_ADMIN_POOL_SIZE; i++) {
        sk_connections_close(&pool->connections[i]);
    }
}

/* Requires the lock. Takes the first free set, so that a quiet server connects only one. */
static sk_connections_t *
try_borrow(sk_admin_pool_t *pool, bool is_slow)
{
    if (is_slow && pool->slow_count == SLOW_REQUESTS_MAX) {
        return nullptr;
    }
    for (size_t i = 0; i < SK_ADMIN_POOL_SIZE; i++) {
        if (!pool->is_borrowed[i]) {
            pool->is_borrowed[i] = true;
            pool->slow_count += is_slow;
            return &pool->connections[i];
        }
    }
    return nullptr;
}

sk_connections_t *
sk_admin_pool_borrow(sk_admin_pool_t *pool, bool is_slow)
{
    struct timespec deadline;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += BORROW_TIMEOUT_S;
    pthread_mutex_lock(&pool->lock);
    sk_connections_t *connections = try_borrow(pool, is_slow);
    while (connections == nullptr &&
           pthread_cond_clockwait(&pool->returned, &pool->lock, CLOCK_MONOTONIC, &deadline) == 0) {
        connections = try_borrow(pool, is_slow);
    }
    pthread_mutex_unlock(&pool->lock);
    return connections;
}

void
sk_admin_pool_return(sk_admin_pool_t *pool, sk_connections_t *connections, bool is_slow)
{
    pthread_mutex_lock(&pool->lock);
    pool->is_borrowed[connections - pool->connections] = false;
    pool->slow_count -= is_slow;
    pthread_cond_broadcast(&pool->returned);
    pthread_mutex_unlock(&pool->lock);
}
