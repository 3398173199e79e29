/* Builds a sale in Redis from PostgreSQL, in steps that any process may execute or resume. */
#ifndef SK_WORKER_RECOVERY_REBUILD_H
#define SK_WORKER_RECOVERY_REBUILD_H

#include "worker/runtime/connections.h"
#include "core/base/list.h"

constexpr int SK_ANY_EPOCH = 0;

/* Requests an epoch newer than `epoch`, which may be SK_ANY_EPOCH. Also revives a retired sale. */
[[nodiscard]] bool sk_rebuild_request(sk_db_t *db, uint32_t sale, uint32_t epoch);

typedef struct {
    uint32_t sale;
    uint32_t epoch;
    int64_t since_ms;
} sk_wait_t;

/* Times each pre-barrier wait on the local monotonic clock. Zero-initialize. */
typedef struct {
    SK_LIST(sk_wait_t) waits; /* sorted by sale */
    size_t unfinished_count;  /* sales not open at the start of the last iteration */
    bool has_data_loss;       /* one of those waits for an operator */
    bool has_progressed;      /* in the last iteration */
} sk_builder_t;

/*
 * Executes the next step of each unfinished sale in `sales`, or of all if null. Fails if any step
 * does.
 */
[[nodiscard]] bool sk_builder_advance(sk_builder_t *builder, sk_connections_t *connections,
                                      const uint32_t *sales, size_t count);
void sk_builder_free(sk_builder_t *builder);

/*
 * Advances `sales` until each is open in Redis and in the catalog. A new sale needs no worker; a
 * rebuild takes at least four seconds, and needs a worker to apply its barrier. Fails after
 * `timeout_ms` without progress; the workers then complete the rebuild.
 */
[[nodiscard]] bool sk_rebuild_finish(sk_connections_t *connections, const uint32_t *sales,
                                     size_t count, int64_t timeout_ms);

#endif
