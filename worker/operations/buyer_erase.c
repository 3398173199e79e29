/*
 * Redis is changed under the sales' locks and before the commit. PostgreSQL therefore has the id
 * for as long as Redis does, so a repeat finds every order that an interruption has left.
 */
#include "worker/operations/buyer_erase.h"

#include "core/base/text.h"
#include "core/protocol/paid_list.h"
#include "generated/sql.h"
#include "worker/operations/erasure_log.h"
#include "worker/postgres/orders.h"
#include "worker/postgres/schema.h"
#include "worker/redis/relay.h"
#include "worker/redis/sale_cache.h"

typedef struct {
    sk_operation_t *operation;
    char buyer[SK_BUYER_MAX + 1];
    int64_t checked_at_ms; /* by PostgreSQL's clock */
    int64_t order_count;
    sk_pipeline_t pipeline;
} erasure_t;

/* Handles the sale in one row of `sales`. Fails as an operation does. */
typedef bool sale_action_f(erasure_t *erasure, const PGresult *sales, int row);

#define refuse_erasure(erasure, format, ...)                                                       \
    sk_operation_fail((erasure)->operation, SK_ERROR_CONFLICT,                                     \
                      "the buyer was not erased: " format, __VA_ARGS__)

static bool
fail_unavailable(erasure_t *erasure)
{
    return sk_operation_fail(erasure->operation, SK_ERROR_UNAVAILABLE,
                             "the erasure is not complete, so repeat it: %s", sk_get_error());
}

static uint32_t
get_sale(const PGresult *sales, int row)
{
    return (uint32_t) sk_db_get_number(sales, row, "number");
}

static uint32_t
get_epoch(const PGresult *sales, int row)
{
    return (uint32_t) sk_db_get_number(sales, row, "epoch");
}

/* Appends `command` for the buyer's field in an epoch key, and returns its reply index. */
static size_t
add_buyer_command(erasure_t *erasure, const char *command, sk_key_e kind, const PGresult *sales,
                  int row)
{
    size_t reply_index = sk_pipeline_add_key_command(
        &erasure->pipeline, command,
        sk_format_epoch_key(kind, get_sale(sales, row), get_epoch(sales, row)));

    sk_pipeline_append_string(&erasure->pipeline, erasure->buyer);
    return reply_index;
}

static bool
execute_pipeline(erasure_t *erasure)
{
    return sk_execute_pipeline(erasure->operation->connections, &erasure->pipeline) ||
           fail_unavailable(erasure);
}

static bool
apply_to_sales(erasure_t *erasure, const char *sql, sk_values_t parameters, sale_action_f *action)
{
    PGresult *sales = sk_db_query(&erasure->operation->connections->db, sql, parameters);
    bool ok = sales != nullptr || fail_unavailable(erasure);

    for (int row = 0; ok && row < PQntuples(sales); row++) {
        sk_pipeline_reset_for_sale(&erasure->pipeline, get_sale(sales, row));
        ok = action(erasure, sales, row);
    }
    PQclear(sales);
    return ok;
}

/* Afterwards, no relay that is still in progress can write the old id again. */
static bool
synchronize_sale(erasure_t *erasure, const PGresult *sales, int row)
{
    sk_connections_t *connections = erasure->operation->connections;
    sk_cache_state_t state;

    if (sk_db_get_number(sales, row, "is_retired")) {
        return true;
    }
    if (!sk_relay_catch_up(connections, get_sale(sales, row)) ||
        !sk_cache_state_fetch(connections, get_sale(sales, row), get_epoch(sales, row), &state)) {
        return fail_unavailable(erasure);
    }
    return (sk_db_get_number(sales, row, "is_built") && state.error == nullptr) ||
           refuse_erasure(erasure, "%s is being rebuilt or retired; try again in a few seconds",
                          sk_db_get_text(sales, row, "name").data);
}

static bool
check_stored_orders(erasure_t *erasure)
{
    PGresult *rows =
        sk_db_query(&erasure->operation->connections->db, sk_sql_erasures_select_buyer_error,
                    SK_VALUES(sk_bind_string(erasure->buyer)));
    bool ok = rows == nullptr
                  ? fail_unavailable(erasure)
                  : PQntuples(rows) == 0 ||
                        refuse_erasure(erasure, "%s", sk_db_get_text(rows, 0, "error").data);

    PQclear(rows);
    return ok;
}

/* Only Redis knows an order that has not been stored yet. */
static bool
check_hold(erasure_t *erasure, const PGresult *sales, int row)
{
    size_t reply_index = add_buyer_command(erasure, "HGET", SK_KEY_HOLDS, sales, row);
    sk_order_t order;

    if (!execute_pipeline(erasure)) {
        return false;
    }
    sk_text_t hold = sk_reply_get_text(sk_pipeline_get_reply(&erasure->pipeline, reply_index));
    return hold.len == 0 || (sk_order_decode(hold, &order) && order.state == SK_ORDER_PAID) ||
           refuse_erasure(erasure, "their order in %s is pending",
                          sk_db_get_text(sales, row, "name").data);
}

static void
clear_paid_list(erasure_t *erasure, const PGresult *sales, int row)
{
    char storage[2 * SK_BUYER_MAX];

    sk_pipeline_add_key_command(
        &erasure->pipeline, "ZREMRANGEBYLEX",
        sk_format_epoch_key(SK_KEY_PAID, get_sale(sales, row), get_epoch(sales, row)));
    for (sk_bound_e bound = SK_BOUND_MIN; bound <= SK_BOUND_MAX; bound++) {
        sk_buf_t argument = SK_BUF_ON(storage);
        sk_paid_list_add_buyer_bound(&argument, erasure->buyer, bound);
        sk_pipeline_append_argument(&erasure->pipeline, sk_buf_get_text(&argument));
    }
}

static bool
replace_cached_orders(erasure_t *erasure, const PGresult *sales, int row, const PGresult *orders)
{
    sk_order_reader_t reader = sk_order_reader_create(orders);
    sk_cache_writer_t writer = {};
    sk_order_t order;

    sk_pipeline_begin_transaction(&erasure->pipeline);
    clear_paid_list(erasure, sales, row);
    for (int index = 0; index < PQntuples(orders); index++) {
        if (!sk_order_read_row(&reader, index, &order)) {
            continue;
        }
        /* Unless a stored order has it, a hold would be that of an order placed just now. */
        add_buyer_command(erasure, "HDEL", sk_order_has_hold(&order) ? SK_KEY_HOLDS : SK_KEY_PAST,
                          sales, row);
        sk_cache_writer_add_order(&writer, &order);
    }
    sk_cache_writer_flush(&writer, &erasure->pipeline, get_sale(sales, row), get_epoch(sales, row));
    /* It has fingerprints of the id. nginx treats a missing member as a change to every order. */
    sk_pipeline_add_key_command(
        &erasure->pipeline, "UNLINK",
        sk_format_epoch_key(SK_KEY_CHANGED, get_sale(sales, row), get_epoch(sales, row)));
    sk_pipeline_end_transaction(&erasure->pipeline);
    return execute_pipeline(erasure);
}

static bool
erase_orders(erasure_t *erasure, const PGresult *sales, int row)
{
    PGresult *orders =
        sk_db_query(&erasure->operation->connections->db, sk_sql_erasures_erase_orders,
                    SK_VALUES(sk_bind_string(erasure->buyer), sk_bind_int(get_sale(sales, row)),
                              sk_bind_string(SK_ERASED_PREFIX)));
    bool ok = orders == nullptr ? fail_unavailable(erasure)
                                : sk_db_get_number(sales, row, "is_retired") ||
                                      replace_cached_orders(erasure, sales, row, orders);

    erasure->order_count += PQntuples(orders);
    PQclear(orders);
    return ok;
}

static bool
release_gate_slot(erasure_t *erasure, const PGresult *sales, int row)
{
    sk_pipeline_add_key_command(&erasure->pipeline, "ZREM",
                                sk_format_gate_key(get_sale(sales, row)));
    sk_pipeline_append_string(&erasure->pipeline, erasure->buyer);
    return execute_pipeline(erasure);
}

static bool
erase_in_transaction(erasure_t *erasure)
{
    sk_db_t *db = &erasure->operation->connections->db;
    sk_values_t buyer = SK_VALUES(sk_bind_string(erasure->buyer));

    sk_db_begin(db, SK_DB_WRITE);
    bool ok =
        ((sk_schema_check(db) && sk_db_execute(db, sk_sql_erasures_lock_buyer_logs, buyer) &&
          sk_format_activate(db) &&
          sk_db_query_number(db, sk_sql_erasures_select_time, SK_NO_VALUES,
                             &erasure->checked_at_ms)) ||
         fail_unavailable(erasure)) &&
        check_stored_orders(erasure) &&
        apply_to_sales(erasure, sk_sql_erasures_lock_buyer_sales, buyer, synchronize_sale) &&
        apply_to_sales(erasure, sk_sql_erasures_select_cached_sales, SK_NO_VALUES, check_hold) &&
        apply_to_sales(erasure, sk_sql_erasures_lock_buyer_sales, buyer, erase_orders);
    if (!ok) {
        sk_db_rollback(db);
        return false;
    }
    return sk_db_commit(db) || fail_unavailable(erasure);
}

/* A sale's log also has the orders that were never stored, so every sale's is scanned. */
static bool
erase_from_history(erasure_t *erasure)
{
    sk_db_t *db = &erasure->operation->connections->db;
    sk_erasure_scope_t scope = {.buyer = erasure->buyer, .made_by_ms = erasure->checked_at_ms};
    int64_t saved_timeout_ms = db->timeout_ms;

    db->timeout_ms = SK_TABLE_SCAN_TIMEOUT_MS;
    bool ok = sk_erase_from_change_log(db, &scope) &&
              sk_db_write(db, sk_sql_erasures_clear_bodies,
                          SK_VALUES(sk_bind_string(erasure->buyer)), nullptr);
    db->timeout_ms = saved_timeout_ms;
    return ok || fail_unavailable(erasure);
}

bool
sk_erase_buyer(sk_operation_t *operation, sk_text_t buyer, int64_t *order_count)
{
    erasure_t erasure = {.operation = operation};

    if (!sk_text_copy_plain(erasure.buyer, sizeof(erasure.buyer), buyer)) {
        return sk_error_set(&operation->error, SK_ERROR_INVALID_INPUT, "buyer",
                            "is not 1 to %d bytes of UTF-8 without control characters",
                            SK_BUYER_MAX);
    }
    bool ok = erase_in_transaction(&erasure) &&
              apply_to_sales(&erasure, sk_sql_erasures_select_cached_sales, SK_NO_VALUES,
                             release_gate_slot) &&
              erase_from_history(&erasure);
    sk_pipeline_free(&erasure.pipeline);
    *order_count = erasure.order_count;
    return ok;
}

void
sk_erasure_write_json(sk_json_t *json, int64_t order_count)
{
    sk_json_begin_object(json, nullptr);
    sk_json_write_number(json, "erased_orders", order_count);
    sk_json_end_object(json);
}
