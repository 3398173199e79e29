/* Recounts a sale from its orders, and compares PostgreSQL and Redis with that. Read-only. */
#ifndef SK_WORKER_OPERATIONS_AUDIT_H
#define SK_WORKER_OPERATIONS_AUDIT_H

#include "worker/operations/audit_report.h"

/*
 * Needs Redis. Retries for `wait_ms` until the sale is quiescent: no build in progress, every order
 * stored and every change relayed. Faults and a timeout are part of the report, not errors.
 */
[[nodiscard]] bool sk_audit_sale(sk_operation_t *operation, uint32_t sale,
                                 sk_audit_report_t *report);

#endif
