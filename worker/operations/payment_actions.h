/*
 * The operator's corrections to payments. Each needs RabbitMQ: it goes through the sale's queue,
 * and waits for a worker to apply it. Each is safe to repeat.
 */
#ifndef SK_WORKER_OPERATIONS_PAYMENT_ACTIONS_H
#define SK_WORKER_OPERATIONS_PAYMENT_ACTIONS_H

#include "core/model/payment.h"
#include "worker/operations/operation.h"

#define SK_MANUAL_PROVIDER "manual"

/*
 * Records a payment of the order's amount that no provider will report, and fills `result`. The
 * order must be unpaid or expired. Fails with SK_ERROR_PARTIAL_RESULT if the payment is recorded
 * but could not pay the order.
 */
[[nodiscard]] bool sk_pay_order(sk_operation_t *operation, const sk_id_t *id, sk_payment_t *result);

/* Dismisses a payment that is due a refund or unmatched, and fills `result`. */
[[nodiscard]] bool sk_dismiss_payment(sk_operation_t *operation, const char *provider,
                                      const char *payment_id, sk_payment_t *result);

/* Puts the written-off units of a refunded or cancelled order back on sale. */
[[nodiscard]] bool sk_restock_order(sk_operation_t *operation, const sk_id_t *id,
                                    int64_t *quantity);

#endif
