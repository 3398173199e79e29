/* The part of an audit that compares the holds in Redis with the live orders in PostgreSQL. */
#ifndef SK_WORKER_OPERATIONS_AUDIT_HOLDS_H
#define SK_WORKER_OPERATIONS_AUDIT_HOLDS_H

#include "worker/operations/audit_report.h"

/*
 * Runs in the snapshot that `report->details` came from, which must have at most one live order
 * for each buyer. `hold_count` is the size of the holds hash. Reports failure through sk_fail.
 */
[[nodiscard]] bool sk_audit_holds(sk_operation_t *operation, int64_t hold_count,
                                  sk_audit_report_t *report);

#endif
