/* Opens and closes one thread's connections. */
#include "worker/runtime/connections.h"

#include <stdlib.h>

#include "clients/net/clock.h"
#include "worker/runtime/deployment.h"

bool
sk_connections_open(sk_connections_t *connections, const sk_settings_t *settings)
{
    char error[SK_ERROR_SIZE];

    *connections = (sk_connections_t){};
    if (settings->database_url != nullptr &&
        !sk_db_open(&connections->db, settings->database_url)) {
        return false;
    }
    if (settings->redis_url != nullptr) {
        if (!sk_address_load(&connections->redis_address, SK_SERVER_REDIS,
                             sk_text_from_string(settings->redis_url), sk_text_from_string(""),
                             error)) {
            return sk_fail("the Redis URL: %s", error);
        }
        connections->redis = sk_redis_open(&connections->redis_address, -1);
        if (connections->redis == nullptr) {
            return sk_fail("out of memory");
        }
    }
    if (settings->amqp_url != nullptr) {
        if (!sk_address_load(&connections->amqp_address, SK_SERVER_AMQP,
                             sk_text_from_string(settings->amqp_url), sk_text_from_string(""),
                             error)) {
            return sk_fail("the RabbitMQ URL: %s", error);
        }
        connections->amqp = sk_amqp_open(&connections->amqp_address, 0, -1);
        if (connections->amqp == nullptr) {
            return sk_fail("out of memory");
        }
    }
    return true;
}

void
sk_connections_close(sk_connections_t *connections)
{
    sk_db_close(&connections->db);
    if (connections->redis != nullptr) {
        sk_redis_close(connections->redis);
    }
    if (connections->amqp != nullptr) {
        sk_amqp_close(connections->amqp);
    }
    sk_address_free(&connections->redis_address);
    sk_address_free(&connections->amqp_address);
    *connections = (sk_connections_t){};
}

bool
sk_execute_pipelines(sk_connections_t *connections, sk_pipeline_t *pipelines, size_t count)
{
    if (count == 0) {
        return true;
    }
    if (connections->deployment_id[0] != '\0' && !connections->is_redis_checked &&
        !sk_deployment_check_redis(connections)) {
        return false;
    }
    sk_pipeline_t **pointers = calloc(count, sizeof(sk_pipeline_t *));
    if (pointers == nullptr) {
        return sk_fail("out of memory");
    }
    for (size_t i = 0; i < count; i++) {
        pointers[i] = &pipelines[i];
    }
    bool succeeded = sk_redis_execute(connections->redis, pointers, count,
                                      sk_get_monotonic_ms() + SK_WORKER_REDIS_TIMEOUT_MS);
    free(pointers);
    return succeeded || sk_fail("%s", sk_redis_get_error(connections->redis));
}
