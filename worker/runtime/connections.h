/*
 * The program's settings, and one thread's connections to the three servers. The connections borrow
 * the settings.
 */
#ifndef SK_WORKER_RUNTIME_CONNECTIONS_H
#define SK_WORKER_RUNTIME_CONNECTIONS_H

#include "clients/amqp/client.h"
#include "clients/redis/client.h"
#include "core/protocol/keys.h"
#include "worker/runtime/db.h"
#include "worker/runtime/log.h"

constexpr int64_t SK_RETAIN_DEFAULT_MS = INT64_C(24) * 3600 * 1000;
constexpr int SK_WORKER_REDIS_TIMEOUT_MS = 2000;

typedef struct {
    const char *database_url;
    const char *redis_url;
    const char *amqp_url;
    int64_t retain_ms; /* how long a sale stays in Redis after it ends */
    bool publishes_amqp_events;
} sk_settings_t;

typedef struct {
    sk_db_t db;
    sk_redis_t *redis; /* null without redis_url */
    sk_amqp_t *amqp;   /* null without amqp_url; for declaring and publishing */
    sk_address_t redis_address;
    sk_address_t amqp_address;

    /* See worker/runtime/deployment.h. */
    char deployment_id[SK_DEPLOYMENT_ID_LEN + 1]; /* empty until it is loaded */
    bool is_redis_checked;
    bool is_foreign;
    char foreign_error[320]; /* valid if `is_foreign` */
} sk_connections_t;

/*
 * Validates each non-null URL and reads the files that it names, without connecting. `connections`
 * must not move afterwards. Call sk_connections_close even after a failure.
 */
[[nodiscard]] bool sk_connections_open(sk_connections_t *connections,
                                       const sk_settings_t *settings);
void sk_connections_close(sk_connections_t *connections);

/* Executes the pipelines with the default timeout. Fails unless all of them succeed. */
[[nodiscard]] bool sk_execute_pipelines(sk_connections_t *connections, sk_pipeline_t *pipelines,
                                        size_t count);

[[nodiscard]] static inline bool
sk_execute_pipeline(sk_connections_t *connections, sk_pipeline_t *pipeline)
{
    return sk_execute_pipelines(connections, pipeline, 1);
}

#endif
