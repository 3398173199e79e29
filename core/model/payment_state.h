/*
 * The payment state machine. sk_payment_record merges a notification into what is known, and
 * sk_payment_resolve derives the status from that. Notifications may repeat and arrive in any
 * order: the final status, refunded amount and dispute are the same. Only the reason, and whether
 * the order was paid in between, depend on the order of arrival.
 *
 * The exception is a refund part that fails and is retried under a new id. If the retry arrives
 * before the failure, both parts count until then, and a closed order is not reopened.
 */
#ifndef SK_CORE_MODEL_PAYMENT_STATE_H
#define SK_CORE_MODEL_PAYMENT_STATE_H

#include "core/model/payment.h"
#include "core/model/refund.h"

/* The owner frees `refunds` with sk_list_free, and checks its `memory.failed`. */
typedef struct {
    sk_payment_t payment;
    sk_refunds_t refunds;
} sk_payment_state_t;

/* The state before any notification of the payment that `notification` names. */
sk_payment_state_t sk_payment_create_state(const sk_notification_t *notification);

/* Whether `notification` is a success for another order than the recorded success. */
bool sk_payment_is_id_reused(const sk_payment_t *payment, const sk_notification_t *notification);

/* Replaces the payment's id by ID#ORDER, under which a success with a reused id is recorded. */
void sk_payment_derive_id(sk_payment_t *payment, const sk_id_t *order);

/* Returns whether `state` changed. Call sk_payment_resolve afterwards. */
bool sk_payment_record(sk_payment_state_t *state, const sk_notification_t *notification);

/* Whether an expired order can have its units again. */
typedef enum {
    SK_LATE_UNITS_REFUSED,
    SK_LATE_UNITS_PENDING,
    SK_LATE_UNITS_RESERVED
} sk_late_units_e;

typedef struct {
    const sk_order_t *order; /* the stored order that the payment names, or null */
    const char *currency;    /* of that order */
    sk_late_units_e late_units;
} sk_payment_context_t;

typedef enum {
    SK_EFFECT_NONE,
    SK_EFFECT_PAY_ORDER,
    SK_EFFECT_REFUND_ORDER
} sk_payment_effect_e;

/* Sets the payment's status, reason and refunded amount. The caller applies the result. */
[[nodiscard]] sk_payment_effect_e sk_payment_resolve(sk_payment_state_t *state,
                                                     const sk_payment_context_t *context);

#endif
