/* Applies the change log to Redis, exactly once. */
#ifndef SK_WORKER_REDIS_RELAY_H
#define SK_WORKER_REDIS_RELAY_H

#include "worker/runtime/connections.h"

/* Consecutive rows of one sale's log. */
typedef struct {
    uint32_t sale;
    uint32_t epoch; /* the current epoch in PostgreSQL */
    int64_t first;
    int64_t last;
    sk_text_t payloads;
} sk_span_t;

/* Applies rows that the caller has just committed, and any before them that Redis lacks. */
[[nodiscard]] bool sk_relay(sk_connections_t *connections, const sk_span_t *spans, size_t count);

/*
 * Applies every row of the sale's log that Redis lacks. Also succeeds if the sale is not open in
 * Redis, because its next load includes those rows.
 */
[[nodiscard]] bool sk_relay_catch_up(sk_connections_t *connections, uint32_t sale);

/* Like sk_relay_catch_up, for a caller that has read the sale's `epoch` and `last` row number. */
[[nodiscard]] bool sk_relay_up_to(sk_connections_t *connections, uint32_t sale, uint32_t epoch,
                                  int64_t last);

#endif
