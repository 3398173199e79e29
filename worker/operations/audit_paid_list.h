/* Compares the paid list in Redis (core/protocol/paid_list.h) with PostgreSQL's paid orders. */
#ifndef SK_WORKER_OPERATIONS_AUDIT_PAID_LIST_H
#define SK_WORKER_OPERATIONS_AUDIT_PAID_LIST_H

#include "worker/operations/audit_report.h"

/* Adds each difference to `report`. Reports a server's failure through sk_fail. */
[[nodiscard]] bool sk_audit_paid_list(sk_connections_t *connections, sk_audit_report_t *report);

#endif
