#include "worker/runtime/deployment.h"

#include <stdio.h>

#include "clients/amqp/deployment_exchange.h"
#include "clients/net/clock.h"
#include "core/base/text.h"
#include "generated/sql.h"

bool
sk_deployment_load(sk_connections_t *connections)
{
    PGresult *row = sk_db_query(&connections->db, sk_sql_deployment_select_id, SK_NO_VALUES);
    bool is_found = PQntuples(row) > 0;

    if (is_found) {
        sk_db_copy_string(row, 0, "id", connections->deployment_id,
                          sizeof(connections->deployment_id));
    } else if (row != nullptr) {
        sk_fail("PostgreSQL: the table deployment is empty");
    }
    PQclear(row);
    return is_found;
}

static bool
fail_foreign(sk_connections_t *connections, const char *server, sk_text_t other_id)
{
    char printable[SK_DEPLOYMENT_ID_LEN + 1];

    connections->is_foreign = true;
    snprintf(connections->foreign_error, sizeof(connections->foreign_error),
             "%s belongs to deployment %s, but the PostgreSQL database belongs to deployment %s; "
             "give each deployment its own, or run `seckill adopt` if this database replaces the "
             "other",
             server, sk_text_copy_plain(printable, sizeof(printable), other_id) ? printable : "?",
             connections->deployment_id);
    return sk_fail("%s", connections->foreign_error);
}

/* Reads the key. Unless `condition` is null, also sets it; an empty `condition` always does. */
static bool
execute_key_command(sk_connections_t *connections, sk_pipeline_t *pipeline, const char *condition)
{
    sk_pipeline_reset(pipeline, sk_text_from_string(SK_KEY_DEPLOYMENT));
    sk_pipeline_add_command(pipeline, condition == nullptr ? "GET" : "SET");
    sk_pipeline_append_string(pipeline, SK_KEY_DEPLOYMENT);
    if (condition != nullptr) {
        sk_pipeline_append_string(pipeline, connections->deployment_id);
        sk_pipeline_append_string(pipeline, "GET");
    }
    if (condition != nullptr && condition[0] != '\0') {
        sk_pipeline_append_string(pipeline, condition);
    }
    return sk_redis_execute(connections->redis, &pipeline, 1,
                            sk_get_monotonic_ms() + SK_WORKER_REDIS_TIMEOUT_MS) ||
           sk_fail("%s", sk_redis_get_error(connections->redis));
}

static sk_text_t
get_stored_id(const sk_pipeline_t *pipeline)
{
    return sk_reply_get_text(sk_pipeline_get_reply(pipeline, 0));
}

/* Reads first, because a Redis that is out of memory refuses even a SET that would do nothing. */
bool
sk_deployment_check_redis(sk_connections_t *connections)
{
    sk_pipeline_t pipeline = {};
    bool ok = execute_key_command(connections, &pipeline, nullptr) &&
              (get_stored_id(&pipeline).data != nullptr ||
               execute_key_command(connections, &pipeline, "NX"));
    sk_text_t stored_id = get_stored_id(&pipeline);

    if (ok) {
        ok = stored_id.data == nullptr ||
             sk_text_equals_string(stored_id, connections->deployment_id) ||
             fail_foreign(connections, "the Redis database", stored_id);
        connections->is_redis_checked = ok;
    }
    sk_pipeline_free(&pipeline);
    return ok;
}

static bool
connect_to_broker(sk_amqp_t *amqp)
{
    return sk_amqp_ensure_connected(amqp) || sk_fail("%s", sk_amqp_get_error(amqp));
}

bool
sk_deployment_check_broker(sk_connections_t *connections)
{
    sk_amqp_t *amqp = connections->amqp;

    if (!connect_to_broker(amqp)) {
        return false;
    }
    if (sk_amqp_declare_deployment(amqp, connections->deployment_id, false)) {
        return true;
    }
    sk_text_t other_id = sk_amqp_get_foreign_deployment(amqp);
    return other_id.data == nullptr
               ? sk_fail("%s", sk_amqp_get_error(amqp))
               : fail_foreign(connections, "the RabbitMQ virtual host", other_id);
}

/* The broker comes first, so that a process that it refuses does not claim an empty Redis. */
bool
sk_deployment_check(sk_connections_t *connections)
{
    connections->is_foreign = false;
    return sk_deployment_load(connections) &&
           (connections->amqp == nullptr || sk_deployment_check_broker(connections) ||
            !connections->is_foreign) &&
           (connections->redis == nullptr || sk_deployment_check_redis(connections) ||
            !connections->is_foreign);
}

/* Fails if a worker of the other deployment declares the exchange in between. */
static bool
adopt_broker(sk_connections_t *connections)
{
    sk_amqp_t *amqp = connections->amqp;

    if (!connect_to_broker(amqp)) {
        return false;
    }
    amqp_exchange_delete(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL,
                         amqp_cstring_bytes(SK_DEPLOYMENT_EXCHANGE), false);
    return (sk_amqp_check_rpc(amqp, "deleting " SK_DEPLOYMENT_EXCHANGE) ||
            sk_fail("%s", sk_amqp_get_error(amqp))) &&
           sk_deployment_check_broker(connections);
}

bool
sk_deployment_adopt(sk_connections_t *connections)
{
    sk_pipeline_t pipeline = {};
    bool ok = sk_deployment_load(connections) &&
              (connections->amqp == nullptr || adopt_broker(connections)) &&
              (connections->redis == nullptr || execute_key_command(connections, &pipeline, ""));

    sk_pipeline_free(&pipeline);
    return ok;
}
