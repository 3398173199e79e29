/* The audit of a ranked sale. Each function reads the caller's snapshot, and fails through sk_fail.
 */
#ifndef SK_WORKER_OPERATIONS_AUDIT_RANKS_H
#define SK_WORKER_OPERATIONS_AUDIT_RANKS_H

#include "worker/operations/audit_report.h"

/* Counts the lost entries and the overtaken orders in PostgreSQL. */
[[nodiscard]] bool sk_audit_ranks(sk_db_t *db, sk_audit_report_t *report);

/* Sets `*pending_work` if a worker has yet to run the draw, or to serve or close waiting orders. */
[[nodiscard]] bool sk_audit_find_pending_allocation(sk_db_t *db, uint32_t sale,
                                                    const char **pending_work);

/* Compares Redis's `counters` and its set of waiting orders. Call after sk_audit_ranks. */
[[nodiscard]] bool sk_audit_waiting_orders(sk_connections_t *connections,
                                           const sk_counters_t *counters,
                                           sk_audit_report_t *report);

#endif
