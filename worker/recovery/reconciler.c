/*
 * Compares every open sale in Redis with PostgreSQL four times a second, and starts any repair that
 * is needed.
 */
#include "worker/recovery/reconciler.h"

#include "generated/sql.h"
#include "worker/redis/catalog.h"
#include "worker/recovery/data_loss.h"
#include "worker/recovery/journal_recovery.h"
#include "worker/recovery/late_payments.h"
#include "worker/redis/sale_cache.h"
#include "worker/recovery/rebuild.h"
#include "worker/redis/relay.h"
#include "worker/runtime/thread.h"

constexpr int TICK_MS = 250;
constexpr int MAINTENANCE_INTERVAL_MS = 1000;

/*
 * With a backlog this old, most old journal entries are already queued, so sweeps are less
 * frequent.
 */
constexpr int BACKLOG_AGE_MS = 2000;
constexpr int BACKLOG_SWEEP_INTERVAL_MS = 30000;

typedef struct {
    uint32_t sale;
    uint32_t epoch;
    int64_t last_change;
    int64_t applied; /* read after last_change */
} log_position_t;

typedef SK_LIST(log_position_t) log_positions_t;

typedef struct {
    sk_thread_t *thread;
    log_positions_t positions; /* sorted by sale */
    SK_LIST(sk_open_sale_t) open;
    sk_journal_t journal;
    int64_t maintenance_at_ms;
    int64_t swept_at_ms;
} reconciler_t;

/*
 * The two stores are read at different times, so each is compared with the other's value from the
 * previous iteration. That also leaves the newest changes to the consumer that committed them.
 */
static bool
check_sale(reconciler_t *reconciler, const char *name, log_position_t *position,
           const sk_pipeline_t *pipeline, size_t reply_index)
{
    sk_connections_t *connections = &reconciler->thread->connections;
    const log_position_t *previous =
        sk_list_find(&reconciler->positions, position, sk_compare_sales);
    bool is_comparable = previous != nullptr && previous->epoch == position->epoch;
    sk_cache_state_t cache_state;

    sk_cache_state_read(pipeline, reply_index, position->epoch, &cache_state);
    position->applied = cache_state.applied;
    if (cache_state.error == nullptr && is_comparable &&
        previous->applied > position->last_change) {
        return sk_data_loss_detect(connections);
    }
    if (cache_state.error != nullptr) {
        sk_log("rebuilding sale %s: %s", name, cache_state.error);
        return sk_rebuild_request(&connections->db, position->sale, position->epoch);
    }
    sk_open_sale_t open = {position->sale, position->epoch};
    sk_list_add(&reconciler->open, &open);
    return !is_comparable || cache_state.applied >= previous->last_change ||
           sk_relay_up_to(connections, position->sale, position->epoch, position->last_change);
}

static log_position_t
read_position(const PGresult *rows, int row)
{
    return (log_position_t){(uint32_t) sk_db_get_number(rows, row, "number"),
                            (uint32_t) sk_db_get_number(rows, row, "epoch"),
                            .last_change = sk_db_get_number(rows, row, "last_change")};
}

static bool
check_sales(reconciler_t *reconciler)
{
    sk_connections_t *connections = &reconciler->thread->connections;
    PGresult *rows = sk_db_query(&connections->db, sk_sql_sales_select_open, SK_NO_VALUES);
    int count = PQntuples(rows);
    sk_pipeline_t *pipelines = calloc((size_t) count + 1, sizeof(sk_pipeline_t));
    log_positions_t positions = {};
    size_t reply_index = 0; /* the same in every pipeline */

    reconciler->open.count = 0;
    if (rows == nullptr || pipelines == nullptr) {
        free(pipelines);
        PQclear(rows);
        return rows != nullptr && sk_fail("out of memory");
    }
    for (int row = 0; row < count; row++) {
        log_position_t position = read_position(rows, row);
        sk_pipeline_reset_for_sale(&pipelines[row], position.sale);
        reply_index = sk_cache_state_append_query(&pipelines[row], position.sale, position.epoch);
    }
    bool ok = sk_execute_pipelines(connections, pipelines, (size_t) count);
    for (int row = 0; row < count; row++) {
        log_position_t position = read_position(rows, row);
        if (pipelines[row].status == SK_PIPELINE_SUCCEEDED &&
            connections->db.connection != nullptr) {
            ok &= check_sale(reconciler, sk_db_get_text(rows, row, "name").data, &position,
                             &pipelines[row], reply_index);
            sk_list_add(&positions, &position);
        }
        sk_pipeline_free(&pipelines[row]);
    }
    sk_list_free(&reconciler->positions);
    reconciler->positions = positions;
    free(pipelines);
    PQclear(rows);
    return ok;
}

static void
run_maintenance(reconciler_t *reconciler, int64_t now_ms)
{
    const sk_shared_t *shared = reconciler->thread->shared;
    sk_connections_t *connections = &reconciler->thread->connections;
    bool may_send = shared->backlog_age_ms < BACKLOG_AGE_MS ||
                    now_ms - reconciler->swept_at_ms >= BACKLOG_SWEEP_INTERVAL_MS;

    if (may_send) {
        reconciler->swept_at_ms = now_ms;
    }
    if (!sk_catalog_complete(connections)) {
        sk_warn("cannot check the catalog: %s", sk_get_error());
    }
    if (!sk_journal_sweep(&reconciler->journal, connections, reconciler->open.at,
                          reconciler->open.count, may_send)) {
        sk_warn("cannot sweep the journal yet: %s", sk_get_error());
    }
    if (!sk_db_write(&connections->db, sk_sql_sales_retire,
                     SK_VALUES(sk_bind_bigint(shared->settings->retain_ms)), nullptr)) {
        sk_warn("cannot retire sales: %s", sk_get_error());
    }
}

void *
sk_reconciler_main(void *argument)
{
    reconciler_t reconciler = {.thread = argument, .swept_at_ms = sk_get_monotonic_ms()};

    do {
        int64_t now_ms = sk_get_monotonic_ms();
        if (!check_sales(&reconciler)) {
            sk_warn("cannot check every sale: %s", sk_get_error());
        }
        if (reconciler.thread->connections.db.connection != nullptr &&
            !sk_reserve_for_late_payments(&reconciler.thread->connections)) {
            sk_warn("cannot reserve units for late payments yet: %s", sk_get_error());
        }
        if (now_ms >= reconciler.maintenance_at_ms &&
            reconciler.thread->connections.db.connection != nullptr) {
            reconciler.maintenance_at_ms = now_ms + MAINTENANCE_INTERVAL_MS;
            run_maintenance(&reconciler, now_ms);
        }
    } while (sk_thread_sleep(reconciler.thread, TICK_MS));

    sk_list_free(&reconciler.positions);
    sk_list_free(&reconciler.open);
    sk_journal_free(&reconciler.journal);
    return nullptr;
}
