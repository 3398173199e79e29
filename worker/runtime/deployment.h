/*
 * The deployment id, which ties a Redis database and a RabbitMQ virtual host to one PostgreSQL
 * database. A server that carries no id gets this deployment's. Every function that finds another
 * id fails, names both ids, and sets `connections->is_foreign`.
 */
#ifndef SK_WORKER_RUNTIME_DEPLOYMENT_H
#define SK_WORKER_RUNTIME_DEPLOYMENT_H

#include "worker/runtime/connections.h"

/* Reads the id from PostgreSQL. From then on, sk_execute_pipelines checks Redis before first use.
 */
[[nodiscard]] bool sk_deployment_load(sk_connections_t *connections);

/* Each requires sk_deployment_load, and also fails if its server is unavailable. */
[[nodiscard]] bool sk_deployment_check_redis(sk_connections_t *connections);
[[nodiscard]] bool sk_deployment_check_broker(sk_connections_t *connections);

/* Loads the id, and checks each configured server. Ignores a server that is unavailable. */
[[nodiscard]] bool sk_deployment_check(sk_connections_t *connections);

/* Loads the id, and replaces the one that each configured server carries. */
[[nodiscard]] bool sk_deployment_adopt(sk_connections_t *connections);

#endif
