/* The result of an audit, and its JSON form. */
#ifndef SK_WORKER_OPERATIONS_AUDIT_REPORT_H
#define SK_WORKER_OPERATIONS_AUDIT_REPORT_H

#include "worker/operations/sale_details.h"

constexpr int SK_AUDIT_FAULTS_MAX = 100;

/* A violated invariant. docs/commands.md lists the kinds. */
typedef struct {
    const char *kind;
    char detail[768];
} sk_audit_fault_t;

typedef struct {
    sk_sale_details_t details;
    const char *waiting_for; /* if not null, the sale was not quiescent and nothing below is set */

    /* Counted from the orders themselves. */
    sk_held_units_t held[SK_ITEMS_MAX];
    int64_t live_order_count;
    int64_t waiting_line_count;
    int64_t lost_entry_count;
    int64_t overtaken_count;

    bool has_compared_redis; /* only done if PostgreSQL alone shows no fault */
    int64_t fault_count;
    sk_audit_fault_t faults[SK_AUDIT_FAULTS_MAX]; /* the first ones */
} sk_audit_report_t;

/* `kind` must be a string constant. */
[[gnu::format(printf, 3, 4)]]
void sk_audit_report_add_fault(sk_audit_report_t *report, const char *kind, const char *format,
                               ...);

void sk_audit_report_write_json(sk_json_t *json, const sk_audit_report_t *report);

#endif
