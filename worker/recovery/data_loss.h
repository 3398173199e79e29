/*
 * Detects that PostgreSQL has lost commits, as after a restore from a backup, from Redis having
 * applied changes that the change log lacks. Rebuilding such a sale would sell its units again.
 */
#ifndef SK_WORKER_RECOVERY_DATA_LOSS_H
#define SK_WORKER_RECOVERY_DATA_LOSS_H

#include "worker/runtime/connections.h"

/*
 * Compares every sale in Redis with PostgreSQL. For each that is ahead, copies the differing orders
 * to PostgreSQL and stops the sale. PostgreSQL accepts no new event between a restart and this.
 */
[[nodiscard]] bool sk_data_loss_detect(sk_connections_t *connections);

/* The same, unless it has been done since PostgreSQL last restarted or was replaced. */
[[nodiscard]] bool sk_data_loss_detect_once(sk_connections_t *connections);

#endif
