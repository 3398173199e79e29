/*
 * An `expire` takes effect only if the sale's availability was confirmed up to its due time. A
 * worker records only that paying was possible, so a worker that is down, or cut off from a server,
 * needs to do nothing for expiry to be held, and cannot hold it against a healthy worker.
 *
 * The evidence is the heartbeat that nginx renews (module/backend/heartbeat.h). Its age says how
 * long paying has been possible without interruption, whether or not a worker was running.
 */
#include "worker/jobs/availability.h"

#include <inttypes.h>
#include <sys/param.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "generated/sql.h"
#include "worker/amqp/broker.h"
#include "worker/postgres/sales.h"
#include "worker/redis/relay.h"
#include "worker/redis/sale_cache.h"

constexpr int BROKER_STALL_MS = 1000;

/* The time for extensions in one call, so that the other sales' confirmations stay current. */
constexpr int EXTENDING_TIME_MAX_MS = 300;

/* The timeout of a statement that updates every unpaid order of a sale. */
constexpr int EXTENSION_TIMEOUT_MS = 600'000;

/* The elements of a sale's MGET reply. */
enum {
    VALUE_HEARTBEAT,
    VALUE_APPLIED
};

/*
 * nginx learns that the broker is frozen or blocked only when it publishes. No queue is bound to
 * the probe's routing key, so the broker returns it without writing to disk.
 */
static bool
probe_broker(sk_availability_t *availability, sk_amqp_t *amqp)
{
    sk_publication_t probe = {SK_AMQP_EXCHANGE, "probe", .body = sk_text_from_string("probe")};
    int64_t started_at_ms = sk_get_monotonic_ms();
    bool is_up = sk_broker_publish(amqp, &probe, 1) || probe.status == SK_PUBLISH_UNROUTED;
    int64_t now_ms = sk_get_monotonic_ms();

    if (is_up && (availability->is_broker_down || now_ms - started_at_ms >= BROKER_STALL_MS)) {
        availability->broker_recovered_at_ms = now_ms;
    }
    availability->is_broker_down = !is_up;
    return is_up;
}

static void
build_sale_query(sk_pipeline_t *pipeline, const PGresult *sales, int row)
{
    uint32_t sale = (uint32_t) sk_db_get_number(sales, row, "sale");
    uint32_t epoch = (uint32_t) sk_db_get_number(sales, row, "epoch");
    sk_name_t applied = sk_format_epoch_key(SK_KEY_APPLIED, sale, epoch);

    sk_pipeline_reset_for_sale(pipeline, sale);
    sk_pipeline_add_key_command(pipeline, "MGET",
                                sk_format_epoch_key(SK_KEY_HEARTBEAT, sale, epoch));
    sk_pipeline_append_argument(pipeline, sk_name_get_text(&applied));
}

/* Parses an element of the reply to the pipeline's only command. */
static bool
parse_element(const sk_pipeline_t *pipeline, size_t index, int64_t *number)
{
    const redisReply *element = sk_reply_get_element(sk_pipeline_get_reply(pipeline, 0), index);
    uint64_t parsed = 0;
    bool is_valid = sk_text_parse_number(sk_reply_get_text(element), INT64_MAX / 1000, &parsed);

    *number = (int64_t) parsed;
    return is_valid;
}

/*
 * Adds a parameter row of availability/confirm for each of `sales` that has a heartbeat. Only
 * durations pass between Redis's clock, this host's and PostgreSQL's.
 */
static bool
read_heartbeats(sk_connections_t *connections, const PGresult *sales, int64_t broker_uptime_ms,
                sk_rows_t *observations)
{
    int count = PQntuples(sales);
    sk_pipeline_t *pipelines = calloc((size_t) count + 1, sizeof(sk_pipeline_t));
    int64_t seconds = 0;
    int64_t micros = 0;

    if (pipelines == nullptr) {
        return sk_fail("out of memory");
    }
    sk_pipeline_t *time = &pipelines[count];
    for (int row = 0; row < count; row++) {
        build_sale_query(&pipelines[row], sales, row);
    }
    sk_pipeline_reset(time, sk_text_from_string(SK_KEY_CATALOG));
    sk_pipeline_add_command(time, "TIME");
    bool ok = sk_execute_pipelines(connections, pipelines, (size_t) count + 1);
    bool has_time = parse_element(time, 0, &seconds) && parse_element(time, 1, &micros);

    for (int row = 0; row < count; row++) {
        int64_t now_ms = sk_db_get_number(sales, row, "now");
        int64_t created_at_ms;
        int64_t applied;
        if (has_time && parse_element(&pipelines[row], VALUE_HEARTBEAT, &created_at_ms) &&
            parse_element(&pipelines[row], VALUE_APPLIED, &applied)) {
            int64_t age_ms = seconds * 1000 + micros / 1000 - created_at_ms;
            sk_rows_add(observations,
                        SK_VALUES(sk_bind_int(sk_db_get_number(sales, row, "sale")),
                                  sk_bind_time(now_ms - MAX(0, MIN(age_ms, broker_uptime_ms))),
                                  sk_bind_time(now_ms), sk_bind_bigint(applied)));
        }
        sk_pipeline_free(&pipelines[row]);
    }
    sk_pipeline_free(time);
    free(pipelines);
    return ok;
}

static bool
end_outage(sk_connections_t *connections, uint32_t sale, int64_t ended_at_ms)
{
    sk_db_t *db = &connections->db;
    int64_t saved_timeout_ms = db->timeout_ms;
    sk_stored_sale_t locked;
    int64_t lost_ms = 0;

    bool ok = sk_db_begin(db, SK_DB_WRITE) && sk_sale_lock(db, sale, &locked);
    db->timeout_ms = MIN(EXTENSION_TIMEOUT_MS, saved_timeout_ms + (ok ? locked.event_count : 0));
    ok = ok &&
         sk_db_query_number(db, sk_sql_availability_end_outage,
                            SK_VALUES(sk_bind_int(sale), sk_bind_time(ended_at_ms)), &lost_ms) &&
         (lost_ms == 0 || sk_sale_log_unpaid_orders(db, sale));
    ok = sk_db_commit(db) && ok;
    db->timeout_ms = saved_timeout_ms;
    if (!ok || lost_ms == 0) {
        return ok;
    }
    sk_log("sale %s: paying was impossible for up to %" PRId64 " ms; extended its unpaid orders",
           locked.record.name, lost_ms);
    return sk_relay_catch_up(connections, sale);
}

static bool
store_observations(sk_connections_t *connections, sk_rows_t *observations)
{
    sk_db_begin(&connections->db, SK_DB_WRITE);
    PGresult *outages =
        sk_db_query_rows(&connections->db, sk_sql_availability_confirm, observations);
    bool ok = sk_db_commit(&connections->db);
    int64_t deadline_ms = sk_get_monotonic_ms() + EXTENDING_TIME_MAX_MS;

    for (int row = 0; row < PQntuples(outages) && sk_get_monotonic_ms() < deadline_ms; row++) {
        ok &= end_outage(connections, (uint32_t) sk_db_get_number(outages, row, "sale"),
                         sk_db_get_number(outages, row, "available_since"));
    }
    PQclear(outages);
    return ok;
}

bool
sk_availability_confirm(sk_availability_t *availability, sk_connections_t *connections)
{
    PGresult *sales =
        sk_db_query(&connections->db, sk_sql_availability_select_unconfirmed, SK_NO_VALUES);
    int64_t queried_at_ms = sk_get_monotonic_ms();
    sk_rows_t observations = {};
    bool ok = sales != nullptr;

    if (PQntuples(sales) > 0) {
        ok = probe_broker(availability, connections->amqp);
        int64_t recovered_at_ms = availability->broker_recovered_at_ms;
        /* After a recovery during the probe, the time that `sales` holds is in the outage. */
        if (ok && recovered_at_ms <= queried_at_ms) {
            ok = read_heartbeats(connections, sales,
                                 recovered_at_ms == 0 ? INT64_MAX : queried_at_ms - recovered_at_ms,
                                 &observations);
        }
    }
    if (observations.count > 0) {
        ok &= store_observations(connections, &observations);
    }
    sk_rows_free(&observations);
    PQclear(sales);
    return ok;
}
