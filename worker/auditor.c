/*
 * Audits the idle sales of this worker's queues in turn. Requests a rebuild when two consecutive
 * audits find that Redis differs from PostgreSQL.
 */
#include "worker/auditor.h"

#include <sys/param.h>

#include "generated/sql.h"
#include "worker/operations/audit.h"
#include "worker/recovery/rebuild.h"
#include "worker/runtime/thread.h"

constexpr int TICK_MS = 1000;

/* How long a sale must be unchanged before an audit, and the least time between two audits. */
constexpr int IDLE_MS = 5000;
constexpr int CONFIRMATION_DELAY_MS = 10'000;

/* The delay after a fault that a rebuild did not or cannot repair. */
constexpr int PERSISTENT_FAULT_DELAY_MS = 600'000;

/* The pause after an audit, as a multiple of its duration, limits the duty cycle to 5%. */
constexpr int PAUSE_FACTOR = 19;
constexpr int PAUSE_MAX_MS = 300'000;

typedef struct {
    uint32_t sale;
    uint32_t epoch;
    int64_t last_change;
    int64_t due_at_ms;     /* monotonic, like `rebuild_at_ms` */
    int64_t rebuild_at_ms; /* when a difference counts as confirmed; zero if none was found */
    bool was_rebuilt;      /* by this thread, and no audit has passed since */
} schedule_entry_t;

typedef SK_LIST(schedule_entry_t) schedule_t;

typedef struct {
    sk_thread_t *thread;
    schedule_t schedule; /* sorted by sale */
    sk_audit_report_t report;
} auditor_t;

static void
postpone_audit(schedule_entry_t *entry, int64_t delay_ms)
{
    int64_t due_at_ms = sk_get_monotonic_ms() + delay_ms;

    entry->due_at_ms = MAX(entry->due_at_ms, due_at_ms);
}

/* Adds and removes sales, and postpones each one that has changed. */
static bool
refresh_schedule(auditor_t *auditor)
{
    PGresult *rows =
        sk_db_query(&auditor->thread->connections.db, sk_sql_audit_select_live_sales, SK_NO_VALUES);
    schedule_t schedule = {};

    if (rows == nullptr) {
        return false;
    }
    for (int row = 0; row < PQntuples(rows); row++) {
        schedule_entry_t entry = {.sale = (uint32_t) sk_db_get_number(rows, row, "number")};
        const schedule_entry_t *known = sk_list_find(&auditor->schedule, &entry, sk_compare_sales);
        uint32_t epoch = (uint32_t) sk_db_get_number(rows, row, "epoch");
        int64_t last_change = sk_db_get_number(rows, row, "last_change");
        if (known != nullptr) {
            entry = *known;
        }
        if (entry.epoch != epoch || entry.last_change != last_change) {
            postpone_audit(&entry, IDLE_MS);
        }
        entry.epoch = epoch;
        entry.last_change = last_change;
        sk_list_add(&schedule, &entry);
    }
    PQclear(rows);
    sk_list_free(&auditor->schedule);
    auditor->schedule = schedule;
    return true;
}

/* Returns the most overdue sale of this worker's queues, or null if none is due. */
static schedule_entry_t *
find_due_entry(const auditor_t *auditor)
{
    unsigned queues = auditor->thread->shared->assigned_queues;
    int64_t earliest_ms = sk_get_monotonic_ms();
    schedule_entry_t *earliest = nullptr;

    for (size_t i = 0; i < auditor->schedule.count; i++) {
        schedule_entry_t *entry = &auditor->schedule.at[i];
        if ((queues >> sk_get_queue_index(entry->sale) & 1) != 0 &&
            entry->due_at_ms <= earliest_ms) {
            earliest = entry;
            earliest_ms = entry->due_at_ms;
        }
    }
    return earliest;
}

/* A rebuild copies PostgreSQL's rows, so it needs all of them to be valid. */
static bool
is_repairable(const sk_audit_report_t *report)
{
    for (int64_t i = 0; i < report->fault_count && i < SK_AUDIT_FAULTS_MAX; i++) {
        if (strcmp(report->faults[i].kind, "bad_order") == 0) {
            return false;
        }
    }
    return report->has_compared_redis;
}

static bool
handle_faults(auditor_t *auditor, schedule_entry_t *entry)
{
    const sk_audit_report_t *report = &auditor->report;
    const sk_sale_t *sale = &report->details.config.record;
    int64_t now_ms = sk_get_monotonic_ms();

    if (entry->rebuild_at_ms == 0) {
        entry->rebuild_at_ms = now_ms + CONFIRMATION_DELAY_MS;
    }
    if (now_ms < entry->rebuild_at_ms) {
        entry->due_at_ms = entry->rebuild_at_ms;
        return true;
    }
    entry->rebuild_at_ms = 0;
    if (entry->was_rebuilt || !is_repairable(report)) {
        sk_log("sale %s needs `seckill audit`: %s", sale->name, report->faults[0].detail);
        entry->was_rebuilt = false;
        postpone_audit(entry, PERSISTENT_FAULT_DELAY_MS);
        return true;
    }
    sk_log("rebuilding sale %s after a failed audit: %s", sale->name, report->faults[0].detail);
    entry->was_rebuilt =
        sk_rebuild_request(&auditor->thread->connections.db, entry->sale, sale->epoch);
    return entry->was_rebuilt;
}

/* An audit of a sale that is not quiescent is inconclusive, and changes only its due time. */
static bool
audit_sale(auditor_t *auditor, schedule_entry_t *entry)
{
    sk_operation_t operation = {.connections = &auditor->thread->connections};
    bool succeeded = sk_audit_sale(&operation, entry->sale, &auditor->report);

    postpone_audit(entry, IDLE_MS);
    if (!succeeded || auditor->report.waiting_for != nullptr) {
        return succeeded;
    }
    if (auditor->report.fault_count > 0) {
        return handle_faults(auditor, entry);
    }
    entry->rebuild_at_ms = 0;
    entry->was_rebuilt = false;
    return true;
}

/* Audits due sales for one tick's share of time, and returns the pause that must follow. */
static int64_t
audit_due_sales(auditor_t *auditor)
{
    int64_t started_at_ms = sk_get_monotonic_ms();
    int64_t pause_ms = 0;
    bool succeeded = refresh_schedule(auditor);
    schedule_entry_t *entry;

    while (succeeded && pause_ms < TICK_MS && (entry = find_due_entry(auditor)) != nullptr) {
        succeeded = audit_sale(auditor, entry);
        pause_ms = (sk_get_monotonic_ms() - started_at_ms) * PAUSE_FACTOR;
    }
    if (!succeeded) {
        sk_warn("cannot audit the sales yet: %s", sk_get_error());
        return IDLE_MS;
    }
    return MIN(MAX(pause_ms, TICK_MS), PAUSE_MAX_MS);
}

void *
sk_auditor_main(void *argument)
{
    auditor_t auditor = {.thread = argument};
    int64_t pause_ms = TICK_MS;

    while (sk_thread_sleep(auditor.thread, pause_ms)) {
        pause_ms = audit_due_sales(&auditor);
    }
    sk_list_free(&auditor.schedule);
    return nullptr;
}
