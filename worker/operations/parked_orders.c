#include "worker/operations/parked_orders.h"

#include "clients/net/clock.h"
#include "core/protocol/message.h"
#include "generated/sql.h"
#include "worker/operations/sale_store.h"
#include "worker/recovery/rebuild.h"

/* Renewed during every wait, so that a command that is killed stops the sale only this long. */
constexpr int LOAD_DEFERRAL_MS = 15000;

/* Sets `epoch` if the sale's rebuild is between its barrier and its load, and to zero otherwise. */
static bool
defer_load(sk_operation_t *operation, uint32_t sale, int64_t duration_ms, uint32_t *epoch)
{
    sk_db_t *db = &operation->connections->db;

    sk_db_begin(db, SK_DB_WRITE);
    PGresult *row = sk_db_query(db, sk_sql_rebuilds_defer_load,
                                SK_VALUES(sk_bind_int(sale), sk_bind_bigint(duration_ms)));
    *epoch = PQntuples(row) > 0 && sk_db_get_number(row, 0, "is_at_barrier")
                 ? (uint32_t) sk_db_get_number(row, 0, "epoch")
                 : 0;
    PQclear(row);
    return sk_db_commit(db) || sk_operation_fail_unavailable(operation);
}

static bool
stop_after_barrier(sk_order_replay_t *replay, uint32_t sale, uint32_t *epoch)
{
    sk_operation_t *operation = replay->operation;
    int64_t started_at_ms = sk_get_monotonic_ms();

    if (sk_list_find(&replay->stopped_sales, &sale, sk_compare_sales) == nullptr) {
        sk_list_add(&replay->stopped_sales, &sale);
        sk_list_sort(&replay->stopped_sales, sk_compare_sales);
    }
    if (!defer_load(operation, sale, LOAD_DEFERRAL_MS, epoch)) {
        return false;
    }
    if (*epoch == 0 && !sk_rebuild_request(&operation->connections->db, sale, SK_ANY_EPOCH)) {
        return sk_operation_fail_unavailable(operation);
    }
    while (*epoch == 0) {
        if (!sk_operation_wait_to_retry(operation, started_at_ms, "the sale is being stopped")) {
            return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE,
                                     "sale number %u did not stop in time, so its orders are still "
                                     "parked; is `seckill worker` running?",
                                     sale);
        }
        if (!defer_load(operation, sale, LOAD_DEFERRAL_MS, epoch)) {
            return false;
        }
    }
    return true;
}

/* Returns a row of the batch's id and the order's id for each order that won. */
static sk_rows_t
list_winners(const sk_batch_t *batch)
{
    sk_rows_t rows = {};
    char id[SK_ID_TEXT_LEN + 1];

    for (uint32_t i = 0; i < batch->count; i++) {
        if (batch->entries[i].result == SK_RESERVATION_WON) {
            sk_id_format(&batch->entries[i].order.id, id);
            sk_rows_add(&rows, SK_VALUES(sk_bind_bytes(sk_id_get_bytes(sk_batch_get_id(batch))),
                                         sk_bind_string(id)));
        }
    }
    return rows;
}

static bool
prepare_batch(sk_order_replay_t *replay, sk_batch_t *batch)
{
    sk_operation_t *operation = replay->operation;
    sk_db_t *db = &operation->connections->db;
    uint32_t sale = sk_batch_get_sale(batch);
    int64_t is_closed = 0;

    if (db->url == nullptr || operation->connections->redis == nullptr) {
        return sk_operation_fail(
            operation, SK_ERROR_INVALID_INPUT,
            "replaying orders needs SECKILL_DATABASE_URL and SECKILL_REDIS_URL");
    }
    if (operation->connections->deployment_id[0] == '\0') {
        return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE,
                                 "replaying orders needs PostgreSQL, with the current schema");
    }
    if (!sk_db_query_number(db, sk_sql_sales_has_closed_epoch,
                            SK_VALUES(sk_bind_int(sale), sk_bind_int(batch->epoch)), &is_closed)) {
        return sk_operation_fail_unavailable(operation);
    }
    if (!is_closed) {
        return true;
    }
    if (!stop_after_barrier(replay, sale, &batch->epoch)) {
        return false;
    }
    sk_rows_t winners = list_winners(batch);
    return sk_db_write_rows(db, sk_sql_batches_forget_dropped, &winners) ||
           sk_operation_fail_unavailable(operation);
}

bool
sk_order_replay_prepare(sk_order_replay_t *replay, sk_text_t body, sk_buf_t *out)
{
    int64_t sent_at_ms;
    sk_reader_t reader = sk_message_open(body, &sent_at_ms);
    bool has_orders = false;
    bool ok = true;

    sk_message_begin(out, sent_at_ms);
    for (sk_part_t part; ok && sk_message_read_part(&reader, &part); sk_part_free(&part)) {
        has_orders |= part.kind == SK_PART_ORDERS;
        ok = part.kind != SK_PART_ORDERS || prepare_batch(replay, &part.batch);
        sk_message_append_part(out, &part);
    }
    if (!has_orders) {
        sk_buf_clear(out);
        sk_buf_add(out, body.data, body.len);
    }
    return ok && (!out->failed ||
                  sk_operation_fail(replay->operation, SK_ERROR_OUT_OF_MEMORY, "out of memory"));
}

/* Sets `is_applied`, and reports the batch's rejected orders if it is. */
static bool
report_rejections(sk_order_replay_t *replay, const sk_batch_t *batch, bool *is_applied)
{
    sk_db_t *db = &replay->operation->connections->db;
    sk_rows_t winners = list_winners(batch);
    PGresult *rows = sk_db_query_rows(db, sk_sql_batches_select_unstored_orders, &winners);
    bool ok = rows != nullptr || winners.count == 0;

    *is_applied = PQntuples(rows) == 0 || sk_db_get_number(rows, 0, "is_applied");
    for (int row = 0; *is_applied && row < PQntuples(rows); row++) {
        replay->rejected_count++;
        sk_operation_report_progress(replay->operation, SK_PROGRESS_STAGE,
                                     "order %s was rejected: its units have been sold, or its "
                                     "buyer has another order",
                                     sk_db_get_text(rows, row, "id").data);
    }
    PQclear(rows);
    sk_rows_free(&winners);
    return ok || sk_operation_fail_unavailable(replay->operation);
}

static bool
await_batch(sk_order_replay_t *replay, const sk_batch_t *batch)
{
    sk_operation_t *operation = replay->operation;
    int64_t started_at_ms = sk_get_monotonic_ms();
    uint32_t sale = sk_batch_get_sale(batch);
    bool is_applied = sk_list_find(&replay->stopped_sales, &sale, sk_compare_sales) == nullptr;
    uint32_t epoch;

    while (!is_applied) {
        if (!sk_operation_wait_to_retry(operation, started_at_ms, "the orders are being stored")) {
            return sk_operation_fail(operation, SK_ERROR_PENDING,
                                     "orders of sale number %u are queued, but not stored yet; see "
                                     "the worker's log",
                                     sale);
        }
        if (!defer_load(operation, sale, LOAD_DEFERRAL_MS, &epoch) ||
            !report_rejections(replay, batch, &is_applied)) {
            return false;
        }
    }
    return true;
}

bool
sk_order_replay_await(sk_order_replay_t *replay, sk_text_t body)
{
    int64_t sent_at_ms;
    sk_reader_t reader = sk_message_open(body, &sent_at_ms);
    bool ok = true;

    for (sk_part_t part; ok && sk_message_read_part(&reader, &part); sk_part_free(&part)) {
        ok = part.kind != SK_PART_ORDERS || await_batch(replay, &part.batch);
    }
    return ok;
}

/* After a failure a batch may still be queued, so another barrier must precede the load. */
bool
sk_order_replay_finish(sk_order_replay_t *replay, bool succeeded)
{
    sk_operation_t *operation = replay->operation;
    sk_operation_t cleanup = *operation;
    const uint32_t *sales = replay->stopped_sales.at;
    size_t count = replay->stopped_sales.count;
    bool ok = true;
    uint32_t epoch;

    for (size_t i = 0; ok && i < count; i++) {
        ok = (succeeded ||
              sk_rebuild_request(&operation->connections->db, sales[i], SK_ANY_EPOCH)) &&
             defer_load(&cleanup, sales[i], 0, &epoch);
    }
    succeeded =
        succeeded && (count == 0 || (ok && sk_finish_builds(operation, sales, count)) ||
                      sk_operation_fail(operation, SK_ERROR_PENDING,
                                        "the orders are stored, and their sale sells again once a "
                                        "running `seckill worker` has rebuilt it: %s",
                                        sk_get_error()));
    sk_list_free(&replay->stopped_sales);
    return succeeded;
}
