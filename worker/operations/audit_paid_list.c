#include "worker/operations/audit_paid_list.h"

#include <inttypes.h>

#include "core/protocol/paid_list.h"
#include "generated/sql.h"
#include "worker/postgres/orders.h"

typedef struct {
    sk_connections_t *connections;
    sk_audit_report_t *report;
    sk_name_t key;
    sk_pipeline_t pipeline;
    int64_t matched_count;
} paid_audit_t;

static size_t
begin_command(paid_audit_t *audit, const char *command)
{
    sk_pipeline_reset(&audit->pipeline, sk_name_get_text(&audit->key));
    return sk_pipeline_add_key_command(&audit->pipeline, command, audit->key);
}

static bool
check_order_page(void *context, const PGresult *page)
{
    paid_audit_t *audit = context;
    sk_order_reader_t reader = sk_order_reader_create(page);
    size_t reply_index = begin_command(audit, "ZMSCORE");
    char storage[2 * sizeof(sk_order_t)];
    sk_order_t order;

    for (int row = 0; row < PQntuples(page); row++) {
        sk_buf_t member = SK_BUF_ON(storage);
        if (sk_order_read_row(&reader, row, &order)) {
            sk_paid_list_encode_member(&order, &member);
        }
        sk_pipeline_append_argument(&audit->pipeline, sk_buf_get_text(&member));
    }
    if (!sk_execute_pipeline(audit->connections, &audit->pipeline)) {
        return false;
    }
    const redisReply *scores = sk_pipeline_get_reply(&audit->pipeline, reply_index);
    for (int row = 0; row < PQntuples(page); row++) {
        if (sk_reply_get_text(sk_reply_get_element(scores, (size_t) row)).data != nullptr) {
            audit->matched_count++;
        } else {
            sk_audit_report_add_fault(
                audit->report, "paid_list",
                "order %s is paid, but Redis does not count it towards its buyer's max_units",
                sk_sanitize_for_display(sk_db_get_text(page, row, reader.id)).text);
        }
    }
    return true;
}

static bool
check_member_count(paid_audit_t *audit)
{
    size_t reply_index = begin_command(audit, "ZCARD");

    if (!sk_execute_pipeline(audit->connections, &audit->pipeline)) {
        return false;
    }
    int64_t extra_count =
        sk_pipeline_get_reply(&audit->pipeline, reply_index)->integer - audit->matched_count;
    if (extra_count > 0) {
        sk_audit_report_add_fault(audit->report, "paid_list",
                                  "Redis counts %" PRId64
                                  " orders towards max_units that match no paid order",
                                  extra_count);
    }
    return true;
}

bool
sk_audit_paid_list(sk_connections_t *connections, sk_audit_report_t *report)
{
    const sk_sale_t *sale = &report->details.config.record;
    paid_audit_t audit = {connections, report,
                          .key = sk_format_epoch_key(SK_KEY_PAID, sale->number, sale->epoch)};

    bool succeeded = sk_db_stream(&connections->db, sk_sql_audit_select_live_orders,
                                  SK_VALUES(sk_bind_int(sale->number), sk_bind_bool(true)),
                                  check_order_page, &audit) &&
                     check_member_count(&audit);
    sk_pipeline_free(&audit.pipeline);
    return succeeded;
}
