/* Holds expiry while buyers cannot pay, and gives them that time back. */
#ifndef SK_WORKER_JOBS_AVAILABILITY_H
#define SK_WORKER_JOBS_AVAILABILITY_H

#include "worker/runtime/connections.h"

/* What one thread knows about the broker. Zero-initialize. */
typedef struct {
    bool is_broker_down;
    int64_t broker_recovered_at_ms; /* monotonic; zero if it has never been down */
} sk_availability_t;

/*
 * Confirms the availability of each sale whose orders can be paid now, after accounting for any
 * outage since its last confirmation. Call it several times a second.
 */
[[nodiscard]] bool sk_availability_confirm(sk_availability_t *availability,
                                           sk_connections_t *connections);

#endif
