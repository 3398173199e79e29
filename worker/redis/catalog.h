/* Keeps the catalog, which is the list of sales in Redis, equal to PostgreSQL's. */
#ifndef SK_WORKER_REDIS_CATALOG_H
#define SK_WORKER_REDIS_CATALOG_H

#include "worker/runtime/connections.h"

/* Adds missing sales and the completeness marker, and removes retired or unknown sales. */
[[nodiscard]] bool sk_catalog_complete(sk_connections_t *connections);

[[nodiscard]] bool sk_catalog_add(sk_connections_t *connections, uint32_t sale, const char *name);
[[nodiscard]] bool sk_catalog_remove(sk_connections_t *connections, uint32_t sale);

#endif
