#include "worker/operations/audit.h"

#include <inttypes.h>

#include "clients/net/clock.h"
#include "generated/sql.h"
#include "worker/operations/audit_holds.h"
#include "worker/operations/audit_paid_list.h"
#include "worker/operations/audit_ranks.h"
#include "worker/operations/recover.h"
#include "worker/operations/server_status.h"
#include "worker/postgres/sales.h"

/* One attempt. The functions that take it report a server's failure through sk_fail. */
typedef struct {
    sk_operation_t *operation;
    sk_db_t *db;
    uint32_t sale;
    sk_audit_report_t *report;
    sk_redis_snapshot_t redis;
} audit_t;

static bool
read_unit_counts(void *context, const PGresult *page)
{
    sk_audit_report_t *report = context;

    for (int row = 0; row < PQntuples(page); row++) {
        int64_t item = sk_db_get_number(page, row, "item");
        report->live_order_count += sk_db_get_number(page, row, "order_count");
        if (item >= 0 && item < report->details.config.record.item_count) {
            report->held[item].unpaid = sk_db_get_number(page, row, "unpaid");
            report->held[item].paid = sk_db_get_number(page, row, "paid");
        } else {
            sk_audit_report_add_fault(
                report, "unknown_item",
                "live orders name item number %" PRId64 ", which the sale lacks", item);
        }
    }
    return true;
}

static bool
report_duplicate_buyers(void *report, const PGresult *page)
{
    for (int row = 0; row < PQntuples(page); row++) {
        sk_audit_report_add_fault(report, "second_order",
                                  "buyer \"%s\" has %" PRId64 " live orders, for %" PRId64 " units",
                                  sk_sanitize_for_display(sk_db_get_text(page, row, "buyer")).text,
                                  sk_db_get_number(page, row, "order_count"),
                                  sk_db_get_number(page, row, "units"));
    }
    return true;
}

static bool
report_payment_faults(void *report, const PGresult *page)
{
    for (int row = 0; row < PQntuples(page); row++) {
        sk_audit_report_add_fault(report, "payment", "order %s %s",
                                  sk_sanitize_for_display(sk_db_get_text(page, row, "id")).text,
                                  sk_db_get_text(page, row, "detail").data);
    }
    return true;
}

static bool
check_postgres(const audit_t *audit)
{
    sk_audit_report_t *report = audit->report;
    const sk_sale_t *sale = &report->details.config.record;
    sk_values_t parameters = SK_VALUES(sk_bind_int(audit->sale));

    if (!sk_db_stream(audit->db, sk_sql_audit_recount_units, parameters, read_unit_counts,
                      report)) {
        return false;
    }
    for (uint32_t i = 0; i < sale->item_count; i++) {
        const sk_item_t *item = &sale->items[i];
        sk_held_units_t counted = report->held[i];
        sk_held_units_t stored = report->details.held[i];
        if (counted.unpaid + counted.paid > item->stock) {
            sk_audit_report_add_fault(report, "oversold",
                                      "orders hold %" PRId64 " units of \"%s\", whose stock is %u",
                                      counted.unpaid + counted.paid, item->name, item->stock);
        }
        if (counted.unpaid != stored.unpaid || counted.paid != stored.paid) {
            sk_audit_report_add_fault(
                report, "item_counts",
                "PostgreSQL counts %" PRId64 " unpaid and %" PRId64 " paid units of \"%s\", but "
                "its orders hold %" PRId64 " and %" PRId64,
                stored.unpaid, stored.paid, item->name, counted.unpaid, counted.paid);
        }
    }
    return (!sk_sale_is_ranked(sale) || sk_audit_ranks(audit->db, report)) &&
           sk_db_stream(audit->db, sk_sql_audit_select_duplicate_buyers, parameters,
                        report_duplicate_buyers, report) &&
           sk_db_stream(audit->db, sk_sql_audit_select_payment_faults, parameters,
                        report_payment_faults, report);
}

static void
check_counters(sk_audit_report_t *report, const sk_counters_t *counters)
{
    const sk_sale_t *sale = &report->details.config.record;
    int64_t expected_paid = sk_sum_held_units(report->held, sale->item_count).paid;

    for (uint32_t i = 0; i < sale->item_count; i++) {
        const sk_item_t *item = &sale->items[i];
        int64_t expected_left = item->stock - report->held[i].unpaid - report->held[i].paid;
        uint32_t left = sk_sale_get_free_units(sale, counters, i);
        if (counters->items[i].paid != report->held[i].paid) {
            sk_audit_report_add_fault(
                report, "paid_counter",
                "Redis counts %u paid units of \"%s\", but the orders hold %" PRId64,
                counters->items[i].paid, item->name, report->held[i].paid);
        }
        if (left != expected_left) {
            sk_audit_report_add_fault(
                report, left < expected_left ? "missing_units" : "surplus_units",
                "Redis has %u units of \"%s\" left, but the orders leave %" PRId64, left,
                item->name, expected_left);
        }
    }
    if (counters->paid != expected_paid) {
        sk_audit_report_add_fault(report, "paid_counter",
                                  "Redis counts %u paid units, but the orders hold %" PRId64,
                                  counters->paid, expected_paid);
    }
}

/* Returns what is in progress or awaits a worker's repair, or null if the sale is quiescent. */
static const char *
find_pending_work(const sk_sale_details_t *details, const sk_redis_snapshot_t *redis)
{
    if (!details->is_built) {
        return "the sale is being built in Redis";
    }
    if (redis->unusable_reason != nullptr) {
        return redis->unusable_reason;
    }
    if (redis->journal_batch_count > 0) {
        return "Redis's journal has orders that no worker has stored";
    }
    if (redis->applied_change < details->last_change) {
        return "the change log has changes that have not reached Redis";
    }
    return redis->applied_change > details->last_change ? "the sale is changing" : nullptr;
}

/*
 * Every reservation adds a journal entry, and only a numbered change removes one. If the journal is
 * empty before and after the comparison, at the same change number, Redis did not change meanwhile.
 */
static bool
check_redis(const audit_t *audit)
{
    sk_audit_report_t *report = audit->report;
    sk_redis_snapshot_t after;

    report->has_compared_redis = true;
    check_counters(report, &audit->redis.counters);
    if (!audit->redis.record_matches) {
        sk_audit_report_add_fault(report, "record",
                                  "Redis's settings or stock differ from PostgreSQL's");
    }
    if ((sk_sale_is_ranked(&report->details.config.record) &&
         !sk_audit_waiting_orders(audit->operation->connections, &audit->redis.counters, report)) ||
        !sk_audit_holds(audit->operation, audit->redis.hold_count, report) ||
        (report->details.config.record.max_units != 0 &&
         !sk_audit_paid_list(audit->operation->connections, report)) ||
        !sk_fetch_redis_snapshot(audit->operation->connections, &report->details.config.record,
                                 &after)) {
        return false;
    }
    report->waiting_for = find_pending_work(&report->details, &after);
    return true;
}

/* A fault within the PostgreSQL snapshot is conclusive even if the sale is not quiescent. */
static bool
check_snapshot(audit_t *audit, bool always_recount)
{
    sk_audit_report_t *report = audit->report;

    if (!sk_sale_details_load(audit->db, audit->sale, &report->details) ||
        !sk_audit_data_loss(audit->db, report)) {
        return false;
    }
    if (report->details.is_retired || report->fault_count > 0) {
        return check_postgres(audit);
    }
    if (!sk_fetch_redis_snapshot(audit->operation->connections, &report->details.config.record,
                                 &audit->redis)) {
        return false;
    }
    const char *pending_work = find_pending_work(&report->details, &audit->redis);
    if (pending_work == nullptr &&
        !sk_audit_find_pending_allocation(audit->db, audit->sale, &pending_work)) {
        return false;
    }
    if ((pending_work == nullptr || always_recount) && !check_postgres(audit)) {
        return false;
    }
    if (report->fault_count > 0) {
        return true;
    }
    report->waiting_for = pending_work;
    return pending_work != nullptr || check_redis(audit);
}

/* Redis may be ahead of the snapshot, but never ahead of the change log as read afterwards. */
static bool
check_log_position(const audit_t *audit)
{
    sk_audit_report_t *report = audit->report;
    int64_t applied_change = audit->redis.applied_change;
    sk_stored_sale_t latest;

    if (applied_change <= report->details.last_change) {
        return true;
    }
    if (!sk_sale_load(audit->db, audit->sale, &latest)) {
        return false;
    }
    if (applied_change > latest.last_change) {
        sk_audit_report_add_fault(report, "log_position",
                                  "Redis has applied change %" PRId64
                                  ", but the log ends at %" PRId64,
                                  applied_change, latest.last_change);
        report->waiting_for = nullptr;
    }
    return true;
}

static void
clear_findings(sk_audit_report_t *report)
{
    memset(report->held, 0, sizeof(report->held));
    report->live_order_count = 0;
    report->lost_entry_count = 0;
    report->overtaken_count = 0;
    report->has_compared_redis = false;
    report->fault_count = 0;
}

static bool
attempt_audit(sk_operation_t *operation, uint32_t sale, bool always_recount,
              sk_audit_report_t *report)
{
    audit_t audit = {operation, &operation->connections->db, sale, .report = report};

    report->waiting_for = nullptr;
    clear_findings(report);
    bool succeeded =
        sk_db_begin(audit.db, SK_DB_SNAPSHOT) && check_snapshot(&audit, always_recount);
    sk_db_rollback(audit.db);
    if (!succeeded || report->waiting_for == nullptr) {
        return succeeded;
    }
    clear_findings(report);
    return check_log_position(&audit);
}

bool
sk_audit_sale(sk_operation_t *operation, uint32_t sale, sk_audit_report_t *report)
{
    sk_db_t *db = &operation->connections->db;
    int64_t saved_timeout_ms = db->timeout_ms;
    int64_t started_at_ms = sk_get_monotonic_ms();
    bool succeeded = false;

    db->timeout_ms = SK_TABLE_SCAN_TIMEOUT_MS;
    /* A failed attempt is retried too, since a server may be failing over. */
    do {
        succeeded = attempt_audit(operation, sale, !succeeded, report);
    } while ((!succeeded || report->waiting_for != nullptr) &&
             sk_operation_wait_to_retry(operation, started_at_ms,
                                        succeeded ? report->waiting_for : sk_get_error()));
    db->timeout_ms = saved_timeout_ms;
    return succeeded || sk_operation_fail_unavailable(operation);
}
