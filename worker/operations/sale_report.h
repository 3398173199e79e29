/* What a sale has sold and earned. Amounts are in minor units of the sale's currency. */
#ifndef SK_WORKER_OPERATIONS_SALE_REPORT_H
#define SK_WORKER_OPERATIONS_SALE_REPORT_H

#include "core/model/order.h"
#include "worker/operations/sale_details.h"

typedef struct {
    sk_sale_details_t details;
    int64_t order_counts[SK_ORDER_LOST + 1]; /* by state */
    int64_t revenue;                         /* charged by the payments that paid an order */
    int64_t refunds;                         /* returned, of `revenue` */
    int64_t refunds_due;                     /* still owed, for any payment that names an order */
    int64_t net_revenue;                     /* kept, of the orders that are still paid */
    int64_t sold_out_at_ms;                  /* zero unless every unit is paid for */
} sk_sale_report_t;

/* Reads one snapshot, and scans the sale's orders. */
[[nodiscard]] bool sk_get_sale_report(sk_operation_t *operation, uint32_t sale,
                                      sk_sale_report_t *report);

void sk_sale_report_write_json(sk_json_t *json, const sk_sale_report_t *report);

#endif
