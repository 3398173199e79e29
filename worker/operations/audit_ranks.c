#include "worker/operations/audit_ranks.h"

#include <inttypes.h>

#include "generated/sql.h"
#include "worker/redis/sale_cache.h"
#include "worker/runtime/thread.h"

bool
sk_audit_ranks(sk_db_t *db, sk_audit_report_t *report)
{
    PGresult *row = sk_db_query(db, sk_sql_audit_check_ranks,
                                SK_VALUES(sk_bind_int(report->details.config.record.number),
                                          sk_bind_bigint(SK_RANK_UNDRAWN)));

    if (PQntuples(row) == 1) {
        report->waiting_line_count = sk_db_get_number(row, 0, "waiting_line_count");
        report->lost_entry_count = sk_db_get_number(row, 0, "lost_count");
        report->overtaken_count = sk_db_get_number(row, 0, "overtaken_count");
    }
    if (report->lost_entry_count > 0) {
        sk_audit_report_add_fault(report, "lost_entries",
                                  "%" PRId64
                                  " orders are missing from the ranks or the waiting list",
                                  report->lost_entry_count);
    }
    if (report->overtaken_count > 0) {
        sk_audit_report_add_fault(report, "overtaken_orders",
                                  "%" PRId64 " orders wait for units that a later rank was given",
                                  report->overtaken_count);
    }
    PQclear(row);
    return !db->failed;
}

bool
sk_audit_find_pending_allocation(sk_db_t *db, uint32_t sale, const char **pending_work)
{
    PGresult *row = sk_db_query(
        db, sk_sql_allocations_select_due,
        SK_VALUES(sk_bind_int(SK_ALL_QUEUES), sk_bind_int(SK_QUEUE_COUNT), sk_bind_int(sale)));

    if (PQntuples(row) > 0) {
        *pending_work = "no worker has finished its draw, or served or closed its waiting orders";
    }
    PQclear(row);
    return !db->failed;
}

static void
check_item_counters(const sk_counters_t *counters, uint32_t index, sk_audit_report_t *report)
{
    const char *name = report->details.config.record.items[index].name;
    const sk_counters_t *expected = &report->details.counters;

    /* A counter stops at zero, so it can keep extra slots if its capacity falls during orders. */
    if (counters->left[index] < expected->left[index]) {
        sk_audit_report_add_fault(report, "missing_slots",
                                  "Redis has %u gate slots of \"%s\" left, but the orders leave %u",
                                  counters->left[index], name, expected->left[index]);
    }
    if (counters->items[index].waiting != expected->items[index].waiting ||
        counters->items[index].lost != expected->items[index].lost) {
        sk_audit_report_add_fault(
            report, "waiting_counter",
            "Redis counts %u waiting and %u lost orders of \"%s\", but PostgreSQL has %u and %u",
            counters->items[index].waiting, counters->items[index].lost, name,
            expected->items[index].waiting, expected->items[index].lost);
    }
}

bool
sk_audit_waiting_orders(sk_connections_t *connections, const sk_counters_t *counters,
                        sk_audit_report_t *report)
{
    const sk_sale_t *sale = &report->details.config.record;
    sk_pipeline_t pipeline = {};

    for (uint32_t i = 0; i < sale->item_count; i++) {
        check_item_counters(counters, i, report);
    }
    sk_pipeline_reset_for_sale(&pipeline, sale->number);
    size_t count_index = sk_pipeline_add_key_command(
        &pipeline, "ZCARD", sk_format_epoch_key(SK_KEY_WAITING, sale->number, sale->epoch));
    bool succeeded = sk_execute_pipeline(connections, &pipeline);
    if (succeeded) {
        int64_t count = sk_pipeline_get_reply(&pipeline, count_index)->integer;
        if (count != report->waiting_line_count) {
            sk_audit_report_add_fault(report, "waiting_set",
                                      "Redis has positions for %" PRId64
                                      " lines of waiting orders, but PostgreSQL has %" PRId64,
                                      count, report->waiting_line_count);
        }
    }
    sk_pipeline_free(&pipeline);
    return succeeded;
}
