/* Claims pending payments in PostgreSQL, and reserves one batch for each sale. */
#include "worker/recovery/late_payments.h"

#include <openssl/rand.h>
#include <sys/param.h>

#include "clients/net/clock.h"
#include "clients/redis/reservation.h"
#include "core/base/list.h"
#include "generated/sql.h"
#include "worker/amqp/broker.h"
#include "worker/postgres/orders.h"
#include "worker/redis/relay.h"
#include "worker/redis/sale_cache.h"

constexpr int RETRY_MS = 2000;

typedef SK_LIST(sk_batch_entry_t) entries_t;

/* Turns the expired `order` into a reservation for the same buyer and lines. */
static bool
convert_to_reservation(sk_order_t *order)
{
    unsigned char random[SK_ID_RANDOM_BYTES];

    if (RAND_bytes(random, sizeof(random)) != 1) {
        return sk_fail("cannot generate a reservation id");
    }
    order->id = sk_id_create(sk_id_get_sale(&order->id), sk_get_realtime_ms(), random);
    order->state = SK_ORDER_PENDING;
    order->pay_by_ms = 0;
    order->rank = 0;
    order->pay_url[0] = '\0';
    return true;
}

/* Commits a reservation id for each returned row, and adds its entry to `entries`. */
static PGresult *
claim_payments(sk_db_t *db, entries_t *entries)
{
    sk_rows_t reservations = {};
    char id[SK_ID_TEXT_LEN + 1];

    sk_db_begin(db, SK_DB_WRITE);
    PGresult *rows = sk_db_query(db, sk_sql_late_reservations_claim,
                                 SK_VALUES(sk_bind_int(SK_BATCH_MAX), sk_bind_int(RETRY_MS)));
    sk_order_reader_t reader = sk_order_reader_create(rows);
    for (int row = 0; row < PQntuples(rows); row++) {
        sk_batch_entry_t entry = {};
        if (!sk_order_read_row(&reader, row, &entry.order) ||
            !convert_to_reservation(&entry.order)) {
            sk_db_abort(db, "cannot create the reservation of a late payment");
        }
        sk_id_format(&entry.order.id, id);
        sk_rows_add(&reservations,
                    SK_VALUES(sk_bind_string(id),
                              sk_bind_string(sk_db_get_text(rows, row, "provider").data),
                              sk_bind_string(sk_db_get_text(rows, row, "payment").data)));
        sk_list_add(entries, &entry);
    }
    if (entries->memory.failed) {
        sk_db_abort(db, "out of memory");
    }
    sk_db_write_rows(db, sk_sql_late_reservations_insert, &reservations);
    if (!sk_db_commit(db)) {
        PQclear(rows);
        return nullptr;
    }
    return rows;
}

static bool
send_batch(sk_connections_t *connections, const sk_batch_t *batch)
{
    return batch->count == 0 ||
           sk_broker_send(connections->amqp, &(sk_part_t){SK_PART_ORDERS, .batch = *batch}, 1);
}

/*
 * Keeps in `batch` the entries whose buyers have no hold, and moves to `refused` those whose
 * buyers have a stored order. The rest are left to the next attempt: a pending hold may be an
 * earlier reservation for the same payment.
 */
static void
partition_by_hold(const redisReply *holds, sk_batch_t *batch, entries_t *refused)
{
    uint32_t kept_count = 0;

    for (uint32_t i = 0; i < batch->count; i++) {
        sk_order_t held;
        if (!sk_order_decode(sk_reply_get_text(sk_reply_get_element(holds, i)), &held)) {
            batch->entries[kept_count++] = batch->entries[i];
        } else if (held.state != SK_ORDER_PENDING) {
            sk_list_add(refused, &batch->entries[i]);
        }
    }
    batch->count = kept_count;
}

/* A reopened order becomes its buyer's latest, so it carries the count of attempts used. */
static void
copy_attempts(const redisReply *past_orders, sk_batch_t *batch)
{
    for (uint32_t i = 0; i < batch->count; i++) {
        sk_order_t *order = &batch->entries[i].order;
        sk_order_t past;
        if (sk_order_decode(sk_reply_get_text(sk_reply_get_element(past_orders, i)), &past)) {
            order->attempt = MAX(order->attempt, past.attempt - (past.pay_by_ms == 0));
        }
    }
}

static size_t
append_buyers_query(sk_pipeline_t *pipeline, const sk_batch_t *batch, sk_key_e kind)
{
    size_t reply_index = sk_pipeline_add_key_command(
        pipeline, "HMGET", sk_format_epoch_key(kind, sk_batch_get_sale(batch), batch->epoch));

    for (uint32_t i = 0; i < batch->count; i++) {
        sk_pipeline_append_string(pipeline, batch->entries[i].order.buyer);
    }
    return reply_index;
}

/* Leaves `pipeline->instance` as the server that the sale is open on. */
static bool
precheck_batch(sk_connections_t *connections, sk_pipeline_t *pipeline, sk_batch_t *batch,
               entries_t *refused)
{
    uint32_t sale = sk_batch_get_sale(batch);
    sk_cache_state_t cache_state;

    sk_pipeline_reset_for_sale(pipeline, sale);
    size_t state_index = sk_cache_state_append_query(pipeline, sale, batch->epoch);
    size_t holds_index = append_buyers_query(pipeline, batch, SK_KEY_HOLDS);
    size_t past_index = append_buyers_query(pipeline, batch, SK_KEY_PAST);
    if (!sk_execute_pipeline(connections, pipeline)) {
        return false;
    }
    sk_cache_state_read(pipeline, state_index, batch->epoch, &cache_state);
    if (cache_state.error != nullptr) {
        return sk_fail("sale %u: %s", sale, cache_state.error);
    }
    copy_attempts(sk_pipeline_get_reply(pipeline, past_index), batch);
    partition_by_hold(sk_pipeline_get_reply(pipeline, holds_index), batch, refused);
    return true;
}

static bool
reserve_batch(sk_connections_t *connections, sk_pipeline_t *pipeline, sk_batch_t *batch)
{
    uint64_t instance = pipeline->instance;
    sk_counters_t after;

    sk_pipeline_reset_for_sale(pipeline, sk_batch_get_sale(batch));
    pipeline->required_instance = instance;
    sk_pipeline_begin_transaction(pipeline);
    size_t reply_index = sk_reservation_append(pipeline, batch);
    sk_pipeline_end_transaction(pipeline);
    return sk_execute_pipeline(connections, pipeline) &&
           (sk_reservation_evaluate(pipeline, reply_index, batch, &after) ||
            sk_fail("sale %u: epoch %u has closed", sk_batch_get_sale(batch), batch->epoch));
}

static bool
refuse_batch(sk_connections_t *connections, sk_batch_t *batch)
{
    for (uint32_t i = 0; i < batch->count; i++) {
        batch->entries[i].result = SK_RESERVATION_LOST;
    }
    return send_batch(connections, batch);
}

/* The relay comes first, since the expiry frees the hold and the units that are needed here. */
static bool
process_batch(sk_connections_t *connections, sk_batch_t *batch)
{
    sk_pipeline_t pipeline = {};
    entries_t refused = {};

    bool ok = sk_broker_connect(connections->amqp) &&
              sk_relay_catch_up(connections, sk_batch_get_sale(batch)) &&
              precheck_batch(connections, &pipeline, batch, &refused) &&
              (batch->count == 0 || reserve_batch(connections, &pipeline, batch)) &&
              send_batch(connections, batch) &&
              refuse_batch(connections,
                           &(sk_batch_t){batch->epoch, (uint32_t) refused.count, refused.at});
    sk_list_free(&refused);
    sk_pipeline_free(&pipeline);
    return ok;
}

bool
sk_reserve_for_late_payments(sk_connections_t *connections)
{
    entries_t entries = {};
    int64_t due_count = 0;

    if (!sk_db_query_number(&connections->db, sk_sql_late_reservations_count_due, SK_NO_VALUES,
                            &due_count)) {
        return false;
    }
    if (due_count == 0) {
        return true;
    }
    PGresult *rows = claim_payments(&connections->db, &entries);
    bool ok = rows != nullptr;
    int row_count = ok ? (int) entries.count : 0;
    for (int first = 0, end = 0; first < row_count; first = end) {
        while (end < row_count &&
               sk_db_get_number(rows, end, "sale") == sk_db_get_number(rows, first, "sale")) {
            end++;
        }
        sk_batch_t batch = {(uint32_t) sk_db_get_number(rows, first, "epoch"),
                            (uint32_t) (end - first), &entries.at[first]};
        ok &= sk_db_get_number(rows, first, "is_selling") ? process_batch(connections, &batch)
                                                          : refuse_batch(connections, &batch);
    }
    PQclear(rows);
    sk_list_free(&entries);
    return ok;
}
