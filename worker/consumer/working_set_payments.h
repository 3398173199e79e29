/* Applies payments to a working set: their own state, their orders' and their events. */
#ifndef SK_WORKER_CONSUMER_WORKING_SET_PAYMENTS_H
#define SK_WORKER_CONSUMER_WORKING_SET_PAYMENTS_H

#include "worker/consumer/working_set.h"

/* Adds each loaded payment to its order's list. Call it once the orders are loaded. */
void sk_working_set_link_payments(sk_working_set_t *working_set);

/* Creates or advances the payment that `notification` names, and updates its order. */
void sk_working_set_apply_notification(sk_working_set_t *working_set,
                                       const sk_notification_t *notification);

/* Evaluates the unmatched payments that name `order`, which has just been added. */
void sk_working_set_match_payments(sk_working_set_t *working_set, sk_working_set_order_t *order);

/* Makes the payment of an order that the operator has just cancelled due a refund. */
void sk_working_set_cancel_payment(sk_working_set_t *working_set, sk_working_set_order_t *order);

/*
 * If `entry` is a late payment's reservation, resolves that payment. Returns the result that the
 * caller must apply to `entry`: its own for an order, and never SK_RESERVATION_WON otherwise.
 */
sk_reservation_e sk_working_set_apply_late_entry(sk_working_set_t *working_set,
                                                 const sk_batch_entry_t *entry);

#endif
