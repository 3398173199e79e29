#include "worker/operations/sale_report.h"

#include <sys/param.h>

#include "generated/sql.h"

static int64_t
sum_paid_units(const sk_sale_details_t *details)
{
    return sk_sum_held_units(details->held, details->config.record.item_count).paid;
}

static void
count_orders(sk_db_t *db, sk_sale_report_t *report)
{
    const sk_sale_t *sale = &report->details.config.record;
    bool is_sold_out = sum_paid_units(&report->details) == (int64_t) sk_sale_sum_stock(sale);
    PGresult *result =
        sk_db_query(db, sk_sql_sales_count_orders, SK_VALUES(sk_bind_int(sale->number)));

    for (int row = 0; row < PQntuples(result); row++) {
        sk_order_state_e state;
        if (!sk_order_state_parse(sk_db_get_text(result, row, "state"), &state)) {
            sk_db_abort(db, "an order has a state that this release does not know");
            break;
        }
        report->order_counts[state] = sk_db_get_number(result, row, "order_count");
        if (state == SK_ORDER_PAID && is_sold_out) {
            report->sold_out_at_ms = sk_db_get_number(result, row, "last_paid_at");
        }
    }
    PQclear(result);
}

static void
sum_payments(sk_db_t *db, sk_sale_report_t *report)
{
    const sk_sale_t *sale = &report->details.config.record;
    PGresult *result =
        sk_db_query(db, sk_sql_sales_sum_payments,
                    SK_VALUES(sk_bind_int(sale->number), sk_bind_string(sale->currency)));

    if (result != nullptr) {
        report->revenue = sk_db_get_number(result, 0, "revenue");
        report->refunds = sk_db_get_number(result, 0, "refunds");
        report->refunds_due = sk_db_get_number(result, 0, "refunds_due");
        report->net_revenue = sk_db_get_number(result, 0, "net_revenue");
    }
    PQclear(result);
}

bool
sk_get_sale_report(sk_operation_t *operation, uint32_t sale, sk_sale_report_t *report)
{
    sk_db_t *db = &operation->connections->db;
    int64_t timeout_ms = db->timeout_ms;

    *report = (sk_sale_report_t){};
    db->timeout_ms = SK_TABLE_SCAN_TIMEOUT_MS;
    sk_db_begin(db, SK_DB_SNAPSHOT);
    if (sk_sale_details_load(db, sale, &report->details)) {
        count_orders(db, report);
        sum_payments(db, report);
    } else {
        sk_db_abort(db, sk_get_error());
    }
    bool is_complete = sk_db_commit(db);
    db->timeout_ms = timeout_ms;
    return is_complete || sk_operation_fail_unavailable(operation);
}

static void
write_items(sk_json_t *json, const sk_sale_details_t *details)
{
    const sk_sale_t *sale = &details->config.record;

    sk_json_begin_array(json, "items");
    for (uint32_t i = 0; i < sale->item_count; i++) {
        if (sk_item_is_removed(&sale->items[i])) {
            continue;
        }
        sk_json_begin_object(json, nullptr);
        sk_json_write_string(json, "item", sale->items[i].name);
        sk_json_write_number(json, "stock", sale->items[i].stock);
        sk_json_write_number(json, "paid", details->held[i].paid);
        sk_json_end_object(json);
    }
    sk_json_end_array(json);
}

void
sk_sale_report_write_json(sk_json_t *json, const sk_sale_report_t *report)
{
    const sk_sale_t *sale = &report->details.config.record;

    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "sale", sale->name);
    sk_json_write_string(json, "currency", sale->currency);
    sk_json_write_number(json, "stock", (int64_t) sk_sale_sum_stock(sale));
    sk_json_write_number(json, "paid", sum_paid_units(&report->details));
    sk_json_write_number(json, "revenue", report->revenue);
    sk_json_write_number(json, "refunds", report->refunds);
    sk_json_write_number(json, "refunds_due", report->refunds_due);
    sk_json_write_number(json, "net_revenue", report->net_revenue);
    sk_json_write_time(json, "sold_out_at", report->sold_out_at_ms);
    if (report->sold_out_at_ms != 0) {
        /* Early access can sell a sale out before its start. */
        sk_json_write_number(json, "time_to_sell_out_ms",
                             MAX(report->sold_out_at_ms - sale->starts_at_ms, 0));
    } else {
        sk_json_write_string(json, "time_to_sell_out_ms", nullptr);
    }
    sk_json_begin_object(json, "orders");
    for (sk_order_state_e state = SK_ORDER_UNPAID; state < SK_COUNT(report->order_counts);
         state++) {
        sk_json_write_number(json, sk_order_state_get_name(state), report->order_counts[state]);
    }
    sk_json_end_object(json);
    write_items(json, &report->details);
    sk_json_end_object(json);
}
