/*
 * Reserves units in Redis for pending payments, as nginx does for purchases, and queues the
 * results. The consumer then pays each order or makes its payment due a refund. A payment that
 * stays pending, as after a crash, is tried again with a new reservation id.
 */
#ifndef SK_WORKER_RECOVERY_LATE_PAYMENTS_H
#define SK_WORKER_RECOVERY_LATE_PAYMENTS_H

#include "worker/runtime/connections.h"

/* Handles up to SK_BATCH_MAX payments. Several workers may call it concurrently. */
[[nodiscard]] bool sk_reserve_for_late_payments(sk_connections_t *connections);

#endif
