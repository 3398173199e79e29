/*
 * Once a second: measures the backlog, sends this worker's heartbeat, and writes the report to
 * Redis.
 */
#include "worker/jobs/stats.h"

#include <sys/param.h>

#include "core/protocol/report.h"
#include "generated/sql.h"
#include "worker/amqp/broker.h"
#include "worker/runtime/thread.h"
#include "worker/jobs/membership.h"

constexpr int TICK_MS = 1000;
constexpr int DATABASE_TIMEOUT_MS = 2000;
constexpr int REDECLARE_MS = 30000;

typedef struct {
    sk_thread_t *thread;
    sk_membership_t membership;
    int64_t declare_at_ms;
    bool was_heartbeat_sent;
    int64_t event_lag_ms; /* this and the following keep their value while PostgreSQL is down */
    int64_t webhook_lag_ms;
    int64_t refunds_due;
    int64_t refunds_due_without_order;
    int64_t payments_unmatched;
    int64_t payments_disputed;
    int64_t sales_with_data_loss; /* likewise */
} reporter_t;

static void
count_local_backlog(const sk_shared_t *shared, bool is_assignment_current, sk_report_t *report)
{
    for (uint32_t queue = 0; queue < SK_QUEUE_COUNT; queue++) {
        int64_t sent_at_ms = shared->queues[queue].oldest_sent_at_ms;
        report->backlog_messages += shared->queues[queue].unapplied_count;
        if (sent_at_ms != 0) {
            report->backlog_age_ms =
                MAX(report->backlog_age_ms, report->reported_at_ms - sent_at_ms);
        }
        /* Without a heartbeat, a queue may have been assigned to a worker that gets the probes. */
        int64_t undelivered_since_ms = shared->queues[queue].undelivered_since_ms;
        if (undelivered_since_ms != 0 && is_assignment_current) {
            report->backlog_age_ms =
                MAX(report->backlog_age_ms, sk_get_monotonic_ms() - undelivered_since_ms);
        }
    }
}

/* Redeclaring restores a queue or binding that was deleted. */
static bool
measure_queues(reporter_t *reporter, sk_report_t *report, int64_t *ready_count)
{
    sk_amqp_t *amqp = reporter->thread->connections.amqp;
    sk_queue_size_t size = {};
    bool ok = true;

    if (sk_get_monotonic_ms() >= reporter->declare_at_ms) {
        ok = sk_broker_declare(amqp);
        for (uint32_t queue = 0; ok && queue < SK_QUEUE_COUNT; queue++) {
            ok = sk_broker_bind_format(amqp, queue);
        }
        reporter->declare_at_ms = sk_get_monotonic_ms() + REDECLARE_MS;
    }
    for (uint32_t queue = 0; ok && queue < SK_QUEUE_COUNT; queue++) {
        sk_name_t name = sk_format_queue_name(queue);
        ok = sk_broker_get_queue_size(amqp, name.text, &size);
        *ready_count += size.messages;
    }
    ok = ok && sk_broker_get_queue_size(amqp, SK_PARKED_QUEUE, &size);
    report->parked_messages = size.messages;
    if (!ok) {
        reporter->declare_at_ms = 0;
    }
    return ok;
}

static bool
count_unresolved_payments(reporter_t *reporter)
{
    PGresult *counts = sk_db_query(&reporter->thread->connections.db,
                                   sk_sql_payments_count_unresolved, SK_NO_VALUES);

    if (counts == nullptr) {
        return false;
    }
    reporter->refunds_due = sk_db_get_number(counts, 0, "refunds_due");
    reporter->refunds_due_without_order = sk_db_get_number(counts, 0, "refunds_due_without_order");
    reporter->payments_unmatched = sk_db_get_number(counts, 0, "unmatched");
    reporter->payments_disputed = sk_db_get_number(counts, 0, "disputed");
    PQclear(counts);
    return true;
}

static bool
count_data_losses(reporter_t *reporter)
{
    int64_t count = 0;

    if (!sk_db_query_number(&reporter->thread->connections.db, sk_sql_data_losses_count,
                            SK_NO_VALUES, &count)) {
        return false;
    }
    reporter->sales_with_data_loss = count;
    return true;
}

static bool
measure_event_lags(reporter_t *reporter)
{
    sk_db_t *db = &reporter->thread->connections.db;
    int64_t event_lag_ms = 0;
    int64_t webhook_lag_ms = 0;

    sk_db_begin(db, SK_DB_SNAPSHOT);
    bool ok = (!reporter->thread->shared->settings->publishes_amqp_events ||
               sk_db_query_number(db, sk_sql_events_select_lag, SK_NO_VALUES, &event_lag_ms)) &&
              sk_db_query_number(db, sk_sql_webhooks_select_lag, SK_NO_VALUES, &webhook_lag_ms);
    if (!sk_db_commit(db) || !ok) {
        return false;
    }
    reporter->event_lag_ms = event_lag_ms;
    reporter->webhook_lag_ms = webhook_lag_ms;
    return true;
}

static bool
write_report(sk_connections_t *connections, const sk_report_t *report)
{
    sk_pipeline_t pipeline = {};
    char storage[2 * sizeof(sk_report_t)];
    sk_buf_t value = SK_BUF_ON(storage);

    sk_report_encode(report, &value);
    sk_pipeline_reset(&pipeline, sk_text_from_string(SK_KEY_REPORT));
    sk_pipeline_add_command(&pipeline, "SET");
    sk_pipeline_append_string(&pipeline, SK_KEY_REPORT);
    sk_pipeline_append_argument(&pipeline, sk_buf_get_text(&value));
    bool written = sk_execute_pipeline(connections, &pipeline);
    sk_pipeline_free(&pipeline);
    return written;
}

/*
 * A worker that cannot reach the broker sends no heartbeat, so it loses its queues and alerts fire.
 */
static bool
publish_report(reporter_t *reporter)
{
    sk_thread_t *thread = reporter->thread;
    sk_report_t report = {};
    int64_t ready_count = 0;

    if (!measure_queues(reporter, &report, &ready_count)) {
        return false;
    }
    report.reported_at_ms = sk_get_realtime_ms();
    count_local_backlog(thread->shared, reporter->was_heartbeat_sent, &report);
    reporter->was_heartbeat_sent = sk_membership_send_heartbeat(&reporter->membership, &report);
    bool ok = reporter->was_heartbeat_sent && count_unresolved_payments(reporter) &&
              count_data_losses(reporter) && measure_event_lags(reporter);
    report.event_lag_ms = reporter->event_lag_ms;
    report.webhook_lag_ms = reporter->webhook_lag_ms;
    report.backlog_messages += ready_count;
    report.sales_with_data_loss = reporter->sales_with_data_loss;
    report.refunds_due = reporter->refunds_due;
    report.refunds_due_without_order = reporter->refunds_due_without_order;
    report.payments_unmatched = reporter->payments_unmatched;
    report.payments_disputed = reporter->payments_disputed;
    thread->shared->backlog_age_ms = report.backlog_age_ms;
    return write_report(&thread->connections, &report) && ok;
}

void *
sk_stats_main(void *argument)
{
    reporter_t reporter = {.thread = argument, .membership = sk_membership_create(argument)};

    reporter.thread->connections.db.timeout_ms = DATABASE_TIMEOUT_MS;
    while (sk_thread_sleep(reporter.thread, 0) &&
           sk_membership_check_schema(&reporter.membership)) {
        if (!publish_report(&reporter)) {
            sk_warn("cannot report: %s", sk_get_error());
        }
        sk_thread_sleep(reporter.thread, TICK_MS);
    }
    sk_membership_leave(&reporter.membership);
    return nullptr;
}
