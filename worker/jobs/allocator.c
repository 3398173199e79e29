/*
 * Sends `clock` parts, runs draws and closes lost orders. Each transaction handles one chunk, so
 * that payments get the sale's lock in between. Every step is idempotent, so two workers may
 * overlap.
 */
#include "worker/jobs/allocator.h"

#include <sys/param.h>

#include "generated/sql.h"
#include "worker/amqp/broker.h"
#include "worker/consumer/transaction.h"
#include "worker/consumer/working_set_allocation.h"
#include "worker/jobs/draw.h"
#include "worker/postgres/orders.h"
#include "worker/postgres/sales.h"
#include "worker/redis/clock.h"

constexpr int TICK_MS = 100;

/* A draw whose ranks are being written. */
typedef struct {
    uint32_t sale;
    bool is_due;
    sk_draw_result_t result;
    size_t written_count; /* of `result.keys` */
} running_draw_t;

typedef struct {
    sk_thread_t *thread;
    SK_LIST(running_draw_t) draws;
} allocator_t;

/* One transaction of a draw. */
typedef struct {
    const running_draw_t *draw;
    sk_text_t randomness;
    size_t written_count; /* once the transaction has committed */
} draw_step_t;

/* nginx stamps orders by Redis's clock, so both that and PostgreSQL's must have reached the time.
 */
static bool
send_clock(sk_connections_t *connections, uint32_t sale, int64_t due_at_ms, int64_t now_ms)
{
    sk_name_t key = sk_format_record_key(sale);
    int64_t redis_now_ms;

    if (!sk_fetch_redis_time(connections, sk_name_get_text(&key), &redis_now_ms)) {
        return false;
    }
    sk_part_t part = {SK_PART_CLOCK, .clock = {sale, MIN(now_ms, redis_now_ms)}};
    return part.clock.now_ms < due_at_ms ||
           (sk_broker_send(connections->amqp, &part, 1) &&
            sk_db_write(&connections->db, sk_sql_allocations_postpone_clock,
                        SK_VALUES(sk_bind_int(sale), sk_bind_time(part.clock.now_ms)), nullptr));
}

/* Only the first transaction to get here records the draw, and so emits sale.drawn. */
static void
publish_draw(const draw_step_t *step, sk_working_set_sale_t *sale, sk_db_t *db)
{
    const sk_draw_result_t *result = &step->draw->result;
    sk_text_t digest = {(const char *) result->entries_digest, SK_DIGEST_SIZE};
    int64_t is_changed = 0;
    sk_stored_sale_t stored;

    if (!sk_db_query_number(db, sk_sql_allocations_publish_draw,
                            SK_VALUES(sk_bind_int(sale->number), sk_bind_bytes(digest),
                                      sk_bind_int((int64_t) result->entries.count),
                                      sk_bind_bytes(step->randomness)),
                            &is_changed) ||
        !sk_sale_load(db, sale->number, &stored)) {
        return;
    }
    if (memcmp(stored.record.draw.entries_digest, digest.data, digest.len) != 0) {
        sk_db_abort(db, "its entries differ from those of the published entries_digest");
    } else if (is_changed) {
        sk_change_append_record(&sale->log, &stored.record);
        if (step->randomness.data != nullptr) {
            sk_working_set_log_change(sale,
                                      &(sk_change_t){SK_CHANGE_EVENT, .event = SK_EVENT_DRAWN});
        }
    }
}

static void
write_ranks(draw_step_t *step, sk_working_set_sale_t *sale, sk_db_t *db)
{
    const sk_draw_result_t *result = &step->draw->result;
    sk_rows_t ranks = {};
    sk_order_t order;

    while (step->written_count < result->keys.count && ranks.count < SK_ALLOCATION_CHUNK_MAX) {
        const sk_draw_key_t *key = &result->keys.at[step->written_count++];
        const sk_draw_entry_t *entry = &result->entries.at[key->entry_index];
        char id[SK_ID_TEXT_LEN + 1] = {};
        if (!entry->is_ranked) {
            memcpy(id, entry->id, sizeof(entry->id));
            sk_rows_add(&ranks, SK_VALUES(sk_bind_string(id), sk_bind_bigint(key->rank)));
        }
    }
    PGresult *rows = sk_db_query_rows(db, sk_sql_allocations_set_ranks, &ranks);
    sk_order_reader_t reader = sk_order_reader_create(rows);
    for (int row = 0; row < PQntuples(rows); row++) {
        if (!sk_order_read_row(&reader, row, &order)) {
            sk_db_abort(db, sk_get_error());
            break;
        }
        sk_working_set_log_change(sale, &(sk_change_t){SK_CHANGE_ORDER, .order = &order});
    }
    PQclear(rows);
    sk_rows_free(&ranks);
    if (step->written_count == result->keys.count) {
        sk_db_execute(db, sk_sql_allocations_finish_ranking, SK_VALUES(sk_bind_int(sale->number)));
        sale->ranking.has_all_ranks = true;
    }
}

static void
apply_draw_step(void *context, sk_working_set_t *, sk_working_set_sale_t *sale, sk_db_t *db)
{
    draw_step_t *step = context;

    if (step->written_count == 0) {
        publish_draw(step, sale, db);
    }
    if (step->randomness.data != nullptr) {
        write_ranks(step, sale, db);
    }
}

/* Returns the sale's entry in `allocator->draws`, after computing it if there was none. */
static running_draw_t *
get_or_compute_draw(allocator_t *allocator, uint32_t sale, sk_text_t seed, sk_text_t randomness)
{
    running_draw_t draw = {.sale = sale};

    for (size_t i = 0; i < allocator->draws.count; i++) {
        if (allocator->draws.at[i].sale == sale) {
            return &allocator->draws.at[i];
        }
    }
    if (sk_draw_compute(&allocator->thread->connections.db, sale, seed, randomness, &draw.result)) {
        sk_list_add(&allocator->draws, &draw);
        if (!allocator->draws.memory.failed) {
            return &allocator->draws.at[allocator->draws.count - 1];
        }
        sk_fail("out of memory");
    }
    sk_draw_result_free(&draw.result);
    return nullptr;
}

/* Without `randomness`, only publishes the entries digest. */
static bool
advance_draw(allocator_t *allocator, uint32_t sale, sk_text_t seed, sk_text_t randomness)
{
    running_draw_t *draw = get_or_compute_draw(allocator, sale, seed, randomness);

    if (draw == nullptr) {
        return false;
    }
    draw_step_t step = {draw, randomness, draw->written_count};
    /* After a failure the draw is read again, since a failover may have lost earlier chunks. */
    if (!sk_transaction_edit_sale(allocator->thread, sale, apply_draw_step, &step)) {
        return false;
    }
    draw->is_due = randomness.data != nullptr;
    draw->written_count = step.written_count;
    return true;
}

static void
apply_lost_step(void *, sk_working_set_t *working_set, sk_working_set_sale_t *sale, sk_db_t *db)
{
    sk_working_set_close_lost(working_set, sale, db);
}

/* Frees each draw that was not due since the last call: it is finished, or another worker has it.
 */
static void
free_idle_draws(allocator_t *allocator)
{
    size_t kept_count = 0;

    for (size_t i = 0; i < allocator->draws.count; i++) {
        running_draw_t *draw = &allocator->draws.at[i];
        if (draw->is_due) {
            draw->is_due = false;
            allocator->draws.at[kept_count++] = *draw;
        } else {
            sk_draw_result_free(&draw->result);
        }
    }
    allocator->draws.count = kept_count;
    if (kept_count == 0) {
        sk_list_free(&allocator->draws);
    }
}

/* Returns whether a transaction committed, so that more work may be due at once. */
static bool
advance_sale(allocator_t *allocator, const PGresult *rows, int row)
{
    uint32_t sale = (uint32_t) sk_db_get_number(rows, row, "sale");
    bool ok;

    if (sk_db_get_number(rows, row, "needs_clock") &&
        !send_clock(&allocator->thread->connections, sale, sk_db_get_number(rows, row, "next_at"),
                    sk_db_get_number(rows, row, "now"))) {
        sk_warn("cannot close the draw or end sale %u yet: %s", sale, sk_get_error());
    }
    if (sk_db_get_number(rows, row, "needs_draw")) {
        ok = advance_draw(allocator, sale, sk_db_get_text(rows, row, "seed"),
                          sk_db_get_text(rows, row, "randomness"));
    } else if (sk_db_get_number(rows, row, "needs_allocation")) {
        ok = sk_transaction_edit_sale(allocator->thread, sale, apply_lost_step, nullptr);
    } else {
        return false;
    }
    if (!ok) {
        sk_warn("cannot allocate the units of sale %u yet: %s", sale, sk_get_error());
    }
    return ok;
}

void *
sk_allocator_main(void *argument)
{
    allocator_t allocator = {.thread = argument};
    sk_thread_t *thread = allocator.thread;

    for (bool has_progressed = false; sk_thread_sleep(thread, has_progressed ? 0 : TICK_MS);) {
        PGresult *rows = sk_db_query(&thread->connections.db, sk_sql_allocations_select_due,
                                     SK_VALUES(sk_bind_int(thread->shared->assigned_queues),
                                               sk_bind_int(SK_QUEUE_COUNT),
                                               sk_bind_null_if(true, sk_bind_int(0))));

        if (rows == nullptr) {
            sk_warn("cannot look for draws that are due yet: %s", sk_get_error());
        }
        has_progressed = false;
        for (int row = 0; row < PQntuples(rows) && !sk_thread_is_stopping(thread); row++) {
            has_progressed |= advance_sale(&allocator, rows, row);
        }
        PQclear(rows);
        free_idle_draws(&allocator);
    }
    free_idle_draws(&allocator);
    return nullptr;
}
