#include "worker/operations/audit_holds.h"

#include <inttypes.h>

#include "core/base/text.h"
#include "core/model/batch.h"
#include "generated/sql.h"
#include "worker/postgres/orders.h"
#include "worker/redis/hash_scan.h"

typedef struct {
    sk_operation_t *operation;
    sk_audit_report_t *report;
    uint32_t sale;
    sk_name_t holds_key;
    sk_pipeline_t pipeline;
    sk_buf_t expected_hold;
    int64_t matched_count; /* of holds whose buyer has a live order */
} hold_audit_t;

/* Resets the pipeline to one command on the holds hash, and returns its reply index. */
static size_t
begin_holds_command(hold_audit_t *audit, const char *command)
{
    sk_pipeline_reset(&audit->pipeline, sk_name_get_text(&audit->holds_key));
    return sk_pipeline_add_key_command(&audit->pipeline, command, audit->holds_key);
}

static void
compare_hold(hold_audit_t *audit, const sk_order_t *order, sk_text_t hold)
{
    const char *kind = "missing_hold";
    const char *difference = "no hold in Redis";
    char id[SK_ID_TEXT_LEN + 1];

    if (hold.data != nullptr) {
        audit->matched_count++;
        sk_buf_clear(&audit->expected_hold);
        sk_order_encode(order, &audit->expected_hold);
        if (sk_text_equals(hold, sk_buf_get_text(&audit->expected_hold))) {
            return;
        }
        kind = "wrong_hold";
        difference = sk_hold_is_for_order(hold, &order->id) ? "Redis shows it differently"
                                                            : "their hold in Redis names another";
    }
    sk_id_format(&order->id, id);
    sk_audit_report_add_fault(audit->report, kind, "buyer \"%s\" has the %s order %s, but %s",
                              sk_sanitize_string(order->buyer).text,
                              sk_order_state_get_name(order->state), id, difference);
}

static bool
check_order_page(void *context, const PGresult *page)
{
    hold_audit_t *audit = context;
    sk_order_reader_t reader = sk_order_reader_create(page);
    int buyer_column = sk_db_find_column(page, "buyer");
    size_t holds_index = begin_holds_command(audit, "HMGET");

    for (int row = 0; row < PQntuples(page); row++) {
        sk_pipeline_append_argument(&audit->pipeline, sk_db_get_text(page, row, buyer_column));
    }
    if (!sk_execute_pipeline(audit->operation->connections, &audit->pipeline)) {
        return false;
    }
    const redisReply *holds = sk_pipeline_get_reply(&audit->pipeline, holds_index);
    for (int row = 0; row < PQntuples(page); row++) {
        sk_order_t order;
        if (sk_order_read_row(&reader, row, &order)) {
            compare_hold(audit, &order,
                         sk_reply_get_text(sk_reply_get_element(holds, (size_t) row)));
        } else {
            sk_audit_report_add_fault(
                audit->report, "bad_order", "the row of order \"%s\" cannot be read",
                sk_sanitize_for_display(sk_db_get_text(page, row, "id")).text);
        }
    }
    sk_operation_report_progress(audit->operation, SK_PROGRESS_STATUS,
                                 "compared %" PRId64 " of %" PRId64 " live orders",
                                 audit->matched_count, audit->report->live_order_count);
    return true;
}

static void
report_orphaned_hold(const hold_audit_t *audit, sk_text_t buyer)
{
    sk_audit_report_add_fault(audit->report, "stray_hold",
                              "buyer \"%s\" has a hold in Redis, but no live order",
                              sk_sanitize_for_display(buyer).text);
}

/* `entries` alternates buyers and holds, as HSCAN returns them. */
static bool
check_hold_page(void *context, const redisReply *entries)
{
    const hold_audit_t *audit = context;
    sk_db_t *db = &audit->operation->connections->db;
    sk_rows_t buyers = {};

    for (size_t i = 0; sk_reply_get_element(entries, i) != nullptr; i += 2) {
        sk_text_t field = sk_reply_get_text(sk_reply_get_element(entries, i));
        char buyer[SK_BUYER_MAX + 1];
        if (sk_text_copy_plain(buyer, sizeof(buyer), field)) {
            sk_rows_add(&buyers, SK_VALUES(sk_bind_int(audit->sale), sk_bind_string(buyer)));
        } else {
            report_orphaned_hold(audit, field);
        }
    }
    PGresult *orphans = sk_db_query_rows(db, sk_sql_audit_select_unknown_holds, &buyers);
    for (int row = 0; row < PQntuples(orphans); row++) {
        report_orphaned_hold(audit, sk_db_get_text(orphans, row, "buyer"));
    }
    PQclear(orphans);
    sk_rows_free(&buyers);
    return !db->failed;
}

bool
sk_audit_holds(sk_operation_t *operation, int64_t hold_count, sk_audit_report_t *report)
{
    const sk_sale_t *sale = &report->details.config.record;
    hold_audit_t audit = {operation, report, sale->number,
                          .holds_key =
                              sk_format_epoch_key(SK_KEY_HOLDS, sale->number, sale->epoch)};

    /* Buyers are distinct, so equal counts mean that every hold was matched. */
    bool succeeded =
        sk_db_stream(&operation->connections->db, sk_sql_audit_select_live_orders,
                     SK_VALUES(sk_bind_int(sale->number), sk_bind_bool(false)), check_order_page,
                     &audit) &&
        (audit.matched_count == hold_count ||
         sk_scan_hash(operation->connections, audit.holds_key, check_hold_page, &audit));
    sk_pipeline_free(&audit.pipeline);
    sk_buf_free(&audit.expected_hold);
    return succeeded;
}
