/* The Redis side of a rebuild: closes old epochs, deletes their keys, and loads a new epoch. */
#ifndef SK_WORKER_REDIS_EPOCH_H
#define SK_WORKER_REDIS_EPOCH_H

#include "worker/runtime/connections.h"

/* Stops reservations and relays in `epoch`, by deleting its counters and its applied number. */
[[nodiscard]] bool sk_epoch_close(sk_connections_t *connections, uint32_t sale, uint32_t epoch);

/* Appends the command that sk_epoch_close executes. */
void sk_epoch_append_close(sk_pipeline_t *pipeline, uint32_t sale, uint32_t epoch);

/* Deletes the epoch's heartbeat, so that the time since its last confirmation counts as an outage.
 */
[[nodiscard]] bool sk_epoch_reset_heartbeat(sk_connections_t *connections, uint32_t sale,
                                            uint32_t epoch);

/* Deletes every key of this epoch. */
[[nodiscard]] bool sk_epoch_delete(sk_connections_t *connections, uint32_t sale, uint32_t epoch);

/* Deletes the keys that outlive epochs: the record and the gate. */
[[nodiscard]] bool sk_epoch_delete_sale_keys(sk_connections_t *connections, uint32_t sale);

/*
 * Copies the sale into Redis and installs its record. Call at most once per epoch, after its
 * barrier.
 */
[[nodiscard]] bool sk_epoch_load(sk_connections_t *connections, uint32_t sale, uint32_t epoch);

#endif
