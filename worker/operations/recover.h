/* A sale that stopped because PostgreSQL lost commits: what was lost, and the operator's decision.
 */
#ifndef SK_WORKER_OPERATIONS_RECOVER_H
#define SK_WORKER_OPERATIONS_RECOVER_H

#include "worker/operations/audit_report.h"

/* An order as Redis had it. `stored_state` is null if PostgreSQL lacks the order. */
typedef bool sk_recovered_order_f(void *context, const sk_order_t *order, const char *stored_state);

/* Calls `on_order` for each order that was lost, in whole or part. The sale itself may be lost. */
[[nodiscard]] bool sk_list_recovered_orders(sk_operation_t *operation, const char *name,
                                            sk_recovered_order_f *on_order, void *context);

/*
 * Adds a fault for the sale's data loss, if it has one, and for each of those orders. Requires a
 * transaction, and reports failure through sk_fail.
 */
[[nodiscard]] bool sk_audit_data_loss(sk_db_t *db, sk_audit_report_t *report);

/*
 * Deletes the record of the loss, and lets the sale sell again. With `write_off`, the units of the
 * lost live orders leave the stock, and `written_off_count` is set to their number.
 */
[[nodiscard]] bool sk_recover_sale(sk_operation_t *operation, const char *name, bool write_off,
                                   int64_t *written_off_count);

#endif
