/* The encoding of the workers' report. */
#include "core/protocol/report.h"

#include "core/base/wire.h"

void
sk_report_encode(const sk_report_t *report, sk_buf_t *out)
{
    sk_wire_add_number(out, (uint64_t) report->reported_at_ms);
    sk_wire_add_number(out, (uint64_t) report->backlog_messages);
    sk_wire_add_number(out, (uint64_t) report->backlog_age_ms);
    sk_wire_add_number(out, (uint64_t) report->parked_messages);
    sk_wire_add_number(out, (uint64_t) report->refunds_due);
    sk_wire_add_number(out, (uint64_t) report->refunds_due_without_order);
    sk_wire_add_number(out, (uint64_t) report->event_lag_ms);
    sk_wire_add_number(out, (uint64_t) report->sales_with_data_loss);
    sk_wire_add_number(out, (uint64_t) report->payments_unmatched);
    sk_wire_add_number(out, (uint64_t) report->payments_disputed);
    sk_wire_add_number(out, (uint64_t) report->webhook_lag_ms);
}

bool
sk_report_decode(sk_text_t value, sk_report_t *report)
{
    sk_reader_t in = {.rest = value};

    report->reported_at_ms = sk_wire_read_i64(&in, INT64_MAX);
    report->backlog_messages = sk_wire_read_i64(&in, INT64_MAX);
    report->backlog_age_ms = sk_wire_read_i64(&in, INT64_MAX);
    report->parked_messages = sk_wire_read_i64(&in, INT64_MAX);
    report->refunds_due = sk_wire_read_i64(&in, INT64_MAX);
    report->refunds_due_without_order = sk_wire_read_i64(&in, INT64_MAX);
    /* An older worker's report ends before this field. */
    report->event_lag_ms = in.rest.len > 0 ? sk_wire_read_i64(&in, INT64_MAX) : 0;
    report->sales_with_data_loss = in.rest.len > 0 ? sk_wire_read_i64(&in, INT64_MAX) : 0;
    report->payments_unmatched = in.rest.len > 0 ? sk_wire_read_i64(&in, INT64_MAX) : 0;
    report->payments_disputed = in.rest.len > 0 ? sk_wire_read_i64(&in, INT64_MAX) : 0;
    report->webhook_lag_ms = in.rest.len > 0 ? sk_wire_read_i64(&in, INT64_MAX) : 0;
    return !in.failed;
}
