/*
 * The steps of a rebuild. Each is idempotent, and is recorded by a compare-and-set on the sale's
 * epoch and step.
 */
#include "worker/recovery/rebuild.h"

#include <poll.h>

#include "generated/sql.h"
#include "clients/net/clock.h"
#include "worker/amqp/broker.h"
#include "worker/recovery/data_loss.h"
#include "worker/redis/catalog.h"
#include "worker/redis/epoch.h"
#include "worker/redis/sale_cache.h"
#include "worker/redis/relay.h"
#include "worker/postgres/schema.h"

/* Added to the deadline, for an unbind to reach every node of a broker cluster. */
constexpr int UNBIND_PROPAGATION_MS = 500;
constexpr int BARRIER_RESEND_MS = 10000;
/* A loader acquires its advisory lock well within this time of entering STEP_LOADING. */
constexpr int LOAD_START_MS = 2000;
/* Any further epochs were allocated and never opened, or belonged to another database. */
constexpr int OLD_EPOCHS_MAX = 1000;
constexpr int POLL_MS = 50;
/* More iterations than this without a sale opening mean that a rebuild keeps restarting. */
constexpr int ITERATIONS_MAX = 8;

/* The SQL type sale_step. */
typedef enum {
    STEP_NEW,
    STEP_CLOSING,
    STEP_WAITING,
    STEP_BARRIER,
    STEP_LOADING,
    STEP_OPEN,
    STEP_RETIRING,
    STEP_RETIRED
} step_e;

static const char *const step_names[] = {
    [STEP_NEW] = "new",           [STEP_CLOSING] = "closing", [STEP_WAITING] = "waiting",
    [STEP_BARRIER] = "barrier",   [STEP_LOADING] = "loading", [STEP_OPEN] = "open",
    [STEP_RETIRING] = "retiring", [STEP_RETIRED] = "retired",
};

typedef struct {
    sk_connections_t *connections;
    sk_builder_t *builder;
    uint32_t sale;
    const char *name;
    uint32_t epoch;
    uint32_t oldest_epoch;
    bool is_stale;
    bool barrier_passed;
    bool is_deferred; /* either keeps the sale from being loaded */
    bool has_data_loss;
    step_e step;
    int64_t step_age_ms;
    int64_t waited_ms;
} build_t;

bool
sk_rebuild_request(sk_db_t *db, uint32_t sale, uint32_t epoch)
{
    return sk_db_write(db, sk_sql_rebuilds_request,
                       SK_VALUES(sk_bind_int(sale), sk_bind_int(epoch)), nullptr);
}

/* Sets `won`, unless null, to whether this process made the transition. */
static bool
advance_step(build_t *build, step_e step, bool *won)
{
    bool ok = sk_db_write(&build->connections->db, sk_sql_rebuilds_advance_step,
                          SK_VALUES(sk_bind_int(build->sale), sk_bind_int(build->epoch),
                                    sk_bind_string(step_names[build->step]),
                                    sk_bind_string(step_names[step])),
                          won);

    build->builder->has_progressed |= ok;
    build->step = step;
    return ok;
}

/* Sets `epoch` to zero if the sale no longer needs a rebuild. */
static bool
allocate_epoch(const build_t *build, uint32_t epoch_in_record, int64_t *epoch)
{
    sk_db_t *db = &build->connections->db;

    sk_db_begin(db, SK_DB_WRITE);
    bool ok = sk_db_query_number(db, sk_sql_rebuilds_allocate_epoch,
                                 SK_VALUES(sk_bind_int(build->sale), sk_bind_int(epoch_in_record)),
                                 epoch);
    return sk_db_commit(db) && ok;
}

/*
 * Allocates an epoch above any in PostgreSQL or Redis. Binds its routing key before making it
 * current, so that it is never bound after being unbound.
 */
static bool
begin_epoch(build_t *build)
{
    sk_connections_t *connections = build->connections;
    sk_cache_state_t cache_state;
    int64_t epoch = 0;
    bool won = false;

    if (!sk_cache_state_fetch(connections, build->sale, build->epoch, &cache_state) ||
        !sk_broker_connect(connections->amqp) ||
        !allocate_epoch(build, cache_state.record.epoch, &epoch)) {
        return false;
    }
    bool begun =
        epoch == 0 ||
        (sk_broker_bind_epoch(connections->amqp, build->sale, (uint32_t) epoch) &&
         sk_db_write(&connections->db, sk_sql_rebuilds_begin,
                     SK_VALUES(sk_bind_int(build->sale), sk_bind_int(epoch)), &won) &&
         (won || sk_broker_unbind_epoch(connections->amqp, build->sale, (uint32_t) epoch)));
    build->builder->has_progressed |= begun;
    return begun;
}

typedef bool epoch_action_f(sk_connections_t *connections, uint32_t sale, uint32_t epoch);

static bool
unbind_epoch(sk_connections_t *connections, uint32_t sale, uint32_t epoch)
{
    return sk_broker_unbind_epoch(connections->amqp, sale, epoch);
}

static bool
apply_to_epochs_below(const build_t *build, uint32_t end, epoch_action_f *action)
{
    uint32_t epoch =
        end - build->oldest_epoch > OLD_EPOCHS_MAX ? end - OLD_EPOCHS_MAX : build->oldest_epoch;

    /* The oldest is the one that was last open, and may still be selling. */
    if (epoch != build->oldest_epoch &&
        !action(build->connections, build->sale, build->oldest_epoch)) {
        return false;
    }
    while (epoch < end && action(build->connections, build->sale, epoch)) {
        epoch++;
    }
    return epoch >= end;
}

static bool
close_old_epochs(build_t *build)
{
    return apply_to_epochs_below(build, build->epoch, sk_epoch_close) &&
           apply_to_epochs_below(build, build->epoch, unbind_epoch) &&
           advance_step(build, STEP_WAITING, nullptr);
}

static bool
send_barrier(build_t *build)
{
    sk_part_t part = {SK_PART_BARRIER, .barrier = {build->sale, build->epoch}};

    return sk_broker_send(build->connections->amqp, &part, 1) &&
           advance_step(build, STEP_BARRIER, nullptr);
}

/*
 * Includes `epoch_in_record`, since a restored Redis snapshot may hold an epoch deleted long ago.
 */
static bool
delete_epochs(const build_t *build, uint32_t epoch_in_record)
{
    return apply_to_epochs_below(build, build->epoch + 1, sk_epoch_delete) &&
           (epoch_in_record == 0 ||
            sk_epoch_delete(build->connections, build->sale, epoch_in_record));
}

/* Only the process that wins the transition loads, and only once: a retry allocates a new epoch. */
static bool
load_epoch(build_t *build)
{
    sk_connections_t *connections = build->connections;
    sk_cache_state_t cache_state;
    bool won = false;

    if (!sk_cache_state_fetch(connections, build->sale, build->epoch, &cache_state) ||
        !advance_step(build, STEP_LOADING, &won)) {
        return false;
    }
    if (!won) {
        return true;
    }
    if (cache_state.record.epoch >= build->epoch) {
        return sk_rebuild_request(&connections->db, build->sale, build->epoch);
    }
    if (!delete_epochs(build, cache_state.record.epoch) ||
        !sk_epoch_load(connections, build->sale, build->epoch)) {
        /* If this also fails, recover_abandoned_load requests the rebuild. */
        (void) sk_rebuild_request(&connections->db, build->sale, build->epoch);
        return false;
    }
    sk_log("sale %s is open in Redis, in epoch %u", build->name, build->epoch);
    /*
     * Relay what was logged since the snapshot, such as a pause, without waiting for the
     * reconciler.
     */
    bool caught_up = sk_relay_catch_up(connections, build->sale);
    return advance_step(build, STEP_OPEN, nullptr) && caught_up;
}

/* Once the loader's lock is free, opens the epoch if the load completed, and otherwise restarts. */
static bool
recover_abandoned_load(build_t *build)
{
    sk_cache_state_t cache_state;
    int64_t is_abandoned = 0;

    if (!sk_db_query_number(&build->connections->db, sk_sql_rebuilds_try_lock,
                            SK_VALUES(sk_bind_int(build->sale), sk_bind_int(build->epoch)),
                            &is_abandoned) ||
        !sk_cache_state_fetch(build->connections, build->sale, build->epoch, &cache_state)) {
        return false;
    }
    if (!is_abandoned) {
        return true;
    }
    return cache_state.error == nullptr
               ? advance_step(build, STEP_OPEN, nullptr)
               : sk_rebuild_request(&build->connections->db, build->sale, build->epoch);
}

static bool
retire_sale(build_t *build)
{
    sk_log("sale %s has ended; deleting it from Redis", build->name);
    return sk_catalog_remove(build->connections, build->sale) &&
           sk_epoch_delete_sale_keys(build->connections, build->sale) && delete_epochs(build, 0) &&
           apply_to_epochs_below(build, build->epoch + 1, unbind_epoch) &&
           advance_step(build, STEP_RETIRED, nullptr);
}

static step_e
parse_step(sk_text_t name)
{
    step_e step = 0;

    while (step < STEP_RETIRED && !sk_text_equals_string(name, step_names[step])) {
        step++;
    }
    return step;
}

static bool
execute_step(build_t *build)
{
    if (build->is_stale) {
        return begin_epoch(build);
    }
    switch (build->step) {
    case STEP_CLOSING:
        return close_old_epochs(build);
    case STEP_WAITING:
        return build->waited_ms < SK_DEADLINE_MS + UNBIND_PROPAGATION_MS || send_barrier(build);
    case STEP_BARRIER:
        return build->barrier_passed
                   ? build->is_deferred || build->has_data_loss || load_epoch(build)
                   : build->step_age_ms < BARRIER_RESEND_MS || send_barrier(build);
    case STEP_LOADING:
        return build->step_age_ms < LOAD_START_MS || recover_abandoned_load(build);
    case STEP_RETIRING:
        return retire_sale(build);
    case STEP_NEW:
    case STEP_OPEN:
    case STEP_RETIRED:
        break;
    }
    return true;
}

static build_t
read_build(const PGresult *rows, int row)
{
    return (build_t){
        .sale = (uint32_t) sk_db_get_number(rows, row, "number"),
        .name = sk_db_get_text(rows, row, "name").data,
        .epoch = (uint32_t) sk_db_get_number(rows, row, "epoch"),
        .oldest_epoch = (uint32_t) sk_db_get_number(rows, row, "oldest_epoch"),
        .is_stale = sk_db_get_number(rows, row, "is_stale"),
        .barrier_passed = sk_db_get_number(rows, row, "barrier_passed"),
        .is_deferred = sk_db_get_number(rows, row, "is_deferred"),
        .has_data_loss = sk_db_get_number(rows, row, "has_data_loss"),
        .step = parse_step(sk_db_get_text(rows, row, "step")),
        .step_age_ms = sk_db_get_number(rows, row, "step_age_ms"),
    };
}

static bool
is_selected(uint32_t sale, const uint32_t *sales, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (sales[i] == sale) {
            return true;
        }
    }
    return sales == nullptr;
}

/* A wait starts when this process first observes it, so no other host's clock can shorten it. */
static int64_t
measure_wait(const sk_builder_t *previous, const build_t *build)
{
    const sk_wait_t *known = sk_list_find(&previous->waits, &build->sale, sk_compare_sales);
    int64_t now_ms = sk_get_monotonic_ms();
    sk_wait_t wait = {build->sale, build->epoch, now_ms};

    if (known != nullptr && known->epoch == build->epoch) {
        wait = *known;
    }
    sk_list_add(&build->builder->waits, &wait);
    return now_ms - wait.since_ms;
}

bool
sk_builder_advance(sk_builder_t *builder, sk_connections_t *connections, const uint32_t *sales,
                   size_t count)
{
    /* A rebuild deletes the evidence of a data loss. */
    PGresult *rows =
        sk_data_loss_detect_once(connections)
            ? sk_db_query(&connections->db, sk_sql_rebuilds_select_unfinished, SK_NO_VALUES)
            : nullptr;
    sk_builder_t previous = *builder;
    bool ok = true;

    builder->has_progressed = false;
    if (rows == nullptr) {
        return false;
    }
    *builder = (sk_builder_t){};
    for (int row = 0; row < PQntuples(rows); row++) {
        build_t build = read_build(rows, row);
        build.connections = connections;
        build.builder = builder;
        if (!is_selected(build.sale, sales, count)) {
            continue;
        }
        builder->unfinished_count++;
        builder->has_data_loss |= build.has_data_loss;
        if (build.step == STEP_WAITING) {
            build.waited_ms = measure_wait(&previous, &build);
        }
        if (connections->db.connection != nullptr && !execute_step(&build)) {
            ok = sk_fail("sale %s: %s", build.name, sk_get_error());
        }
    }
    sk_builder_free(&previous);
    PQclear(rows);
    return ok;
}

void
sk_builder_free(sk_builder_t *builder)
{
    sk_list_free(&builder->waits);
}

bool
sk_rebuild_finish(sk_connections_t *connections, const uint32_t *sales, size_t count,
                  int64_t timeout_ms)
{
    int64_t progress_at_ms = sk_get_monotonic_ms();
    sk_builder_t builder = {};
    size_t fewest_unfinished = SIZE_MAX;
    int iterations = 0;
    bool ok = true;

    if (!sk_format_activate(&connections->db)) {
        return false;
    }
    while (sk_get_monotonic_ms() - progress_at_ms < timeout_ms) {
        ok = sk_builder_advance(&builder, connections, sales, count);
        if (ok && builder.unfinished_count == 0) {
            sk_builder_free(&builder);
            return sk_catalog_complete(connections);
        }
        if (builder.has_data_loss) {
            sk_builder_free(&builder);
            return sk_fail("the sale is stopped because PostgreSQL has lost some of its data; see "
                           "`seckill sale recover --help`");
        }
        if (ok && builder.unfinished_count < fewest_unfinished) {
            fewest_unfinished = builder.unfinished_count;
            iterations = 0;
        }
        if (ok && builder.has_progressed && ++iterations <= ITERATIONS_MAX) {
            progress_at_ms = sk_get_monotonic_ms();
        } else {
            poll(nullptr, 0, POLL_MS);
        }
    }
    sk_builder_free(&builder);
    if (ok && iterations > ITERATIONS_MAX) {
        return sk_fail("loading it into Redis keeps failing: see the worker's log, and run "
                       "`seckill doctor`");
    }
    return ok && sk_fail("the rebuild is waiting for a worker: start `seckill worker`, or give it "
                         "time to work through its backlog");
}
