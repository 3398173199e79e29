/* Statistics that the workers store in Redis, and nginx exports as metrics. */
#ifndef SK_CORE_PROTOCOL_REPORT_H
#define SK_CORE_PROTOCOL_REPORT_H

#include "core/base/buffer.h"

typedef struct {
    int64_t reported_at_ms;
    int64_t backlog_messages;
    int64_t backlog_age_ms; /* of the oldest message that is not applied yet */
    int64_t parked_messages;
    int64_t refunds_due;
    int64_t refunds_due_without_order; /* those of them that name no order */
    int64_t event_lag_ms; /* the age of the oldest shop event that is not published yet */
    int64_t sales_with_data_loss;
    int64_t payments_unmatched;
    int64_t payments_disputed; /* with an open dispute */
    int64_t webhook_lag_ms;    /* the age of the oldest event that an endpoint has not accepted */
} sk_report_t;

void sk_report_encode(const sk_report_t *report, sk_buf_t *out);
[[nodiscard]] bool sk_report_decode(sk_text_t value, sk_report_t *report);

#endif
