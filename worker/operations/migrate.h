/* Upgrades the servers to this release, and checks that this has been done. */
#ifndef SK_WORKER_OPERATIONS_MIGRATE_H
#define SK_WORKER_OPERATIONS_MIGRATE_H

#include "worker/operations/operation.h"

/*
 * Applies the missing migrations in one transaction, and counts them. Then declares the RabbitMQ
 * topology and writes the Redis catalog, if those connections are configured. Idempotent, and safe
 * to run concurrently.
 */
[[nodiscard]] bool sk_migrate(sk_operation_t *operation, int *applied_count);

/*
 * Fails with SK_ERROR_UNAVAILABLE if the schema is older than this release's, and with
 * SK_ERROR_CONFLICT if a server belongs to another deployment. Stops any sale that has lost data.
 */
[[nodiscard]] bool sk_require_current_schema(sk_operation_t *operation);

/* Gives Redis and the broker this database's deployment id, whichever they carry. Needs both. */
[[nodiscard]] bool sk_adopt_servers(sk_operation_t *operation);

#endif
