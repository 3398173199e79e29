#include "worker/operations/audit_report.h"

#include <stdarg.h>
#include <stdio.h>

void
sk_audit_report_add_fault(sk_audit_report_t *report, const char *kind, const char *format, ...)
{
    int64_t index = report->fault_count++;
    va_list arguments;

    if (index >= SK_AUDIT_FAULTS_MAX) {
        return;
    }
    sk_audit_fault_t *fault = &report->faults[index];
    fault->kind = kind;
    va_start(arguments, format);
    vsnprintf(fault->detail, sizeof(fault->detail), format, arguments);
    va_end(arguments);
}

void
sk_audit_report_write_json(sk_json_t *json, const sk_audit_report_t *report)
{
    const sk_sale_t *sale = &report->details.config.record;
    sk_held_units_t held = sk_sum_held_units(report->held, sale->item_count);
    int64_t stock = (int64_t) sk_sale_sum_stock(sale);

    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "sale", sale->name);
    sk_json_write_bool(json, "ok", report->fault_count == 0 && report->waiting_for == nullptr);
    sk_json_write_string(json, "waiting_for", report->waiting_for);
    if (report->waiting_for == nullptr) {
        sk_json_write_number(json, "stock", stock);
        sk_json_write_number(json, "left", stock - held.unpaid - held.paid);
        sk_json_write_number(json, "unpaid", held.unpaid);
        sk_json_write_number(json, "paid", held.paid);
        sk_json_write_number(json, "live_orders", report->live_order_count);
        sk_json_write_number(json, "lost_entries", report->lost_entry_count);
        sk_json_write_number(json, "overtaken_orders", report->overtaken_count);
    }
    sk_json_write_number(json, "fault_count", report->fault_count);
    sk_json_begin_array(json, "faults");
    for (int64_t i = 0; i < report->fault_count && i < SK_AUDIT_FAULTS_MAX; i++) {
        sk_json_begin_object(json, nullptr);
        sk_json_write_string(json, "kind", report->faults[i].kind);
        sk_json_write_string(json, "detail", report->faults[i].detail);
        sk_json_end_object(json);
    }
    sk_json_end_array(json);
    sk_json_end_object(json);
}
