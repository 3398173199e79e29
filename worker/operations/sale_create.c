#include "worker/operations/sale_create.h"

#include <assert.h>
#include <sys/param.h>

#include "worker/amqp/broker.h"
#include "worker/operations/sale_config.h"
#include "worker/operations/sale_store.h"
#include "worker/postgres/schema.h"
#include "worker/redis/clock.h"

/* Detects an unreachable server or another release's data before anything is stored, for a safe
 * retry. */
static bool
check_servers(sk_operation_t *operation, int64_t *redis_now_ms)
{
    sk_connections_t *connections = operation->connections;

    return (sk_fetch_redis_time(connections, sk_text_from_string(SK_KEY_CATALOG), redis_now_ms) &&
            sk_broker_declare(connections->amqp) && sk_schema_check(&connections->db) &&
            sk_format_activate(&connections->db)) ||
           sk_operation_fail_unavailable(operation);
}

static bool
insert_sales(sk_operation_t *operation, const sk_create_request_t *request, int64_t redis_now_ms,
             uint32_t *sales)
{
    size_t item_count = 0;

    for (size_t i = 0; i < request->count; i++) {
        item_count += request->configs[i].record.item_count;
    }
    if (!sk_reserve_live_sales(operation, request->count) ||
        !sk_reserve_live_items(operation, item_count)) {
        return false;
    }
    for (size_t i = 0; i < request->count; i++) {
        sk_sale_config_t config = request->configs[i];

        /* A sale that starts "now" must have started by Redis's clock too. */
        if (config.record.starts_at_ms == request->now_ms) {
            config.record.starts_at_ms = MIN(request->now_ms, redis_now_ms);
        }
        if (!sk_store_new_sale(&operation->connections->db, &config, &sales[i])) {
            return sk_operation_fail_unavailable(operation);
        }
        if (sales[i] == 0) {
            return sk_error_set(&operation->error, SK_ERROR_CONFLICT, SK_SALE_NAME_KEY,
                                "the sale \"%s\" already exists; choose another name, or change it "
                                "with `seckill sale set`",
                                config.record.name);
        }
    }
    return true;
}

/* Loads uncommitted sales as they would be after their build. */
static bool
preview_sales(sk_operation_t *operation, const uint32_t *sales, size_t count,
              sk_sale_details_t *results)
{
    for (size_t i = 0; i < count; i++) {
        if (!sk_sale_details_load(&operation->connections->db, sales[i], &results[i])) {
            return sk_operation_fail_unavailable(operation);
        }
        results[i].is_built = true;
    }
    return true;
}

static bool
fail_before_commit(sk_error_t *error)
{
    return sk_error_set(error, error->code, error->field, "nothing was created: %s",
                        error->message);
}

bool
sk_create_sales(sk_operation_t *operation, const sk_create_request_t *request,
                sk_sale_details_t *results)
{
    sk_db_t *db = &operation->connections->db;
    uint32_t sales[SK_SALES_MAX] = {};
    int64_t redis_now_ms = request->now_ms;

    assert(request->count > 0 && request->count <= SK_SALES_MAX);
    if (!request->is_dry_run && !check_servers(operation, &redis_now_ms)) {
        return fail_before_commit(&operation->error);
    }
    sk_db_begin(db, SK_DB_WRITE);
    bool is_inserted = insert_sales(operation, request, redis_now_ms, sales);
    if (!is_inserted || request->is_dry_run) {
        bool succeeded = is_inserted && preview_sales(operation, sales, request->count, results);
        sk_db_rollback(db);
        return succeeded || fail_before_commit(&operation->error);
    }
    if (!sk_db_commit(db)) {
        return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE,
                                 "PostgreSQL did not confirm the commit, so see `seckill sale "
                                 "list` before you try again: %s",
                                 sk_get_error());
    }
    if (!sk_finish_builds(operation, sales, request->count)) {
        return sk_operation_fail(operation, SK_ERROR_PENDING,
                                 "created in PostgreSQL, but not on sale yet: %s. Do not create it "
                                 "again: a running worker opens it once Redis and RabbitMQ respond",
                                 sk_get_error());
    }
    return sk_load_changed_sales(operation, sales, request->count, results);
}
