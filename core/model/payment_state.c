/* A payment's state transitions. */
#include "core/model/payment_state.h"

#include <strings.h>
#include <sys/param.h>

sk_payment_state_t
sk_payment_create_state(const sk_notification_t *notification)
{
    sk_payment_state_t state = {.payment = {.status = SK_PAYMENT_FAILED,
                                            .reason = SK_REASON_DECLINED,
                                            .amount = SK_AMOUNT_UNKNOWN,
                                            .subtotal = SK_AMOUNT_UNKNOWN}};

    memcpy(state.payment.provider, notification->provider, sizeof(state.payment.provider));
    memcpy(state.payment.id, notification->payment, sizeof(state.payment.id));
    return state;
}

bool
sk_payment_is_id_reused(const sk_payment_t *payment, const sk_notification_t *notification)
{
    return notification->type == SK_NOTIFICATION_SUCCEEDED && sk_payment_has_succeeded(payment) &&
           notification->has_order && payment->has_order &&
           !sk_id_equals(&notification->order, &payment->order);
}

void
sk_payment_derive_id(sk_payment_t *payment, const sk_id_t *order)
{
    size_t len = strnlen(payment->id, SK_PAYMENT_ID_MAX - SK_ID_TEXT_LEN - 1);

    /* Truncate only between UTF-8 sequences. */
    while ((payment->id[len] & 0xc0) == 0x80) {
        len--;
    }
    payment->id[len] = '#';
    sk_id_format(order, &payment->id[len + 1]);
}

static void
copy_order(sk_payment_t *payment, const sk_notification_t *notification)
{
    if (notification->has_order) {
        payment->has_order = true;
        payment->order = notification->order;
    }
}

static void
copy_attempt(sk_payment_t *payment, const sk_notification_t *notification)
{
    copy_order(payment, notification);
    payment->amount = notification->amount;
    payment->subtotal = sk_notification_get_subtotal(notification);
    memcpy(payment->currency, notification->currency, sizeof(payment->currency));
}

/* The first success decides, unless it could pay no order and this one can. */
static bool
record_success(sk_payment_t *payment, const sk_notification_t *notification)
{
    if (!sk_payment_has_succeeded(payment)) {
        copy_attempt(payment, notification);
    } else if (payment->status == SK_PAYMENT_UNMATCHED && notification->has_order &&
               !notification->is_foreign &&
               (!payment->has_order || payment->reason == SK_REASON_FOREIGN)) {
        copy_order(payment, notification);
    } else {
        return false;
    }
    payment->reason = notification->is_foreign ? SK_REASON_FOREIGN : SK_REASON_UNMATCHED;
    return true;
}

static bool
record_refund(sk_payment_state_t *state, const sk_notification_t *notification)
{
    sk_refund_t refund = {.has_failed = notification->type == SK_NOTIFICATION_REFUND_FAILED,
                          .amount = notification->amount,
                          .occurred_at_ms = notification->occurred_at_ms};

    memcpy(refund.id, notification->refund_id, sizeof(refund.id));
    if (!sk_payment_has_succeeded(&state->payment)) {
        copy_order(&state->payment, notification);
        state->payment.reason = SK_REASON_REFUND_ONLY;
    }
    return sk_refunds_add(&state->refunds, &refund);
}

static bool
record_dispute(sk_payment_t *payment, const sk_notification_t *notification, sk_dispute_e dispute)
{
    if (dispute <= payment->dispute) {
        return false;
    }
    payment->dispute = dispute;
    if (payment->reason == SK_REASON_DECLINED) {
        copy_order(payment, notification);
        payment->reason = SK_REASON_DISPUTE_ONLY;
    }
    return true;
}

bool
sk_payment_record(sk_payment_state_t *state, const sk_notification_t *notification)
{
    sk_payment_t *payment = &state->payment;

    switch (notification->type) {
    case SK_NOTIFICATION_SUCCEEDED:
        return record_success(payment, notification);
    case SK_NOTIFICATION_FAILED:
        if (payment->reason != SK_REASON_DECLINED || payment->has_order) {
            return false;
        }
        copy_attempt(payment, notification);
        return true;
    case SK_NOTIFICATION_REFUNDED:
    case SK_NOTIFICATION_REFUND_FAILED:
        return record_refund(state, notification);
    case SK_NOTIFICATION_DISPUTE_OPENED:
        return record_dispute(payment, notification, SK_DISPUTE_OPEN);
    case SK_NOTIFICATION_DISPUTE_WON:
        return record_dispute(payment, notification, SK_DISPUTE_WON);
    case SK_NOTIFICATION_DISPUTE_LOST:
        return record_dispute(payment, notification, SK_DISPUTE_LOST);
    case SK_NOTIFICATION_DISMISSED:
        if (!sk_payment_status_is_dismissible(payment->status)) {
            return false;
        }
        payment->status = SK_PAYMENT_DISMISSED;
        return true;
    }
    return false;
}

typedef struct {
    bool was_returned; /* in full, even if a refund then failed */
    bool is_returned;
} return_state_t;

/* Sets `refunded`. If the payment's amount is unknown, any refund counts as a full one. */
static return_state_t
sum_refunds(sk_payment_state_t *state)
{
    sk_payment_t *payment = &state->payment;
    bool has_amount = sk_payment_has_succeeded(payment) && payment->amount != SK_AMOUNT_UNKNOWN;
    int64_t whole = has_amount ? payment->amount : SK_AMOUNT_MAX;
    int64_t threshold = has_amount ? payment->amount : 1;
    bool is_lost = payment->dispute == SK_DISPUTE_LOST;
    bool has_refund = is_lost || state->refunds.count > 0;
    sk_refund_totals_t totals =
        is_lost ? (sk_refund_totals_t){whole, whole} : sk_refunds_sum(&state->refunds, whole);

    payment->refunded = !has_amount && totals.net == whole ? SK_AMOUNT_UNKNOWN : totals.net;
    return (return_state_t){has_refund && totals.peak >= threshold,
                            has_refund && totals.net >= threshold};
}

/* No clock is read: a payment is in time if it is ahead of the order's `expire` in the queue. */
static sk_payment_reason_e
compare_with_order(const sk_payment_t *payment, const sk_payment_context_t *context)
{
    const sk_order_t *order = context->order;

    if (order->state == SK_ORDER_PAID || order->state == SK_ORDER_REFUNDED) {
        return SK_REASON_SECOND;
    }
    if (order->state != SK_ORDER_UNPAID && order->state != SK_ORDER_EXPIRED) {
        return sk_order_is_live(order) ? SK_REASON_EARLY : SK_REASON_LATE;
    }
    if (strcasecmp(payment->currency, context->currency) != 0) {
        return SK_REASON_WRONG_CURRENCY;
    }
    if (payment->subtotal != order->amount) {
        return SK_REASON_WRONG_AMOUNT;
    }
    if (order->state == SK_ORDER_UNPAID) {
        return SK_REASON_IN_TIME;
    }
    return context->late_units == SK_LATE_UNITS_RESERVED ? SK_REASON_PAID_LATE : SK_REASON_LATE;
}

static bool
is_accepted_reason(sk_payment_reason_e reason)
{
    return reason == SK_REASON_IN_TIME || reason == SK_REASON_PAID_LATE;
}

static sk_payment_status_e
derive_status(const sk_payment_t *payment, bool is_returned, bool is_pending)
{
    if (payment->reason == SK_REASON_DECLINED) {
        return SK_PAYMENT_FAILED;
    }
    if (is_returned) {
        return SK_PAYMENT_REFUNDED;
    }
    if (is_accepted_reason(payment->reason)) {
        return SK_PAYMENT_ACCEPTED;
    }
    if (payment->status == SK_PAYMENT_DISMISSED) {
        return SK_PAYMENT_DISMISSED;
    }
    if (!sk_payment_is_matched(payment)) {
        return SK_PAYMENT_UNMATCHED;
    }
    if (is_pending) {
        return SK_PAYMENT_PENDING;
    }
    /* No provider can refund zero, so nothing would ever clear it. */
    return payment->amount == 0 ? SK_PAYMENT_DISMISSED : SK_PAYMENT_REFUND_DUE;
}

sk_payment_effect_e
sk_payment_resolve(sk_payment_state_t *state, const sk_payment_context_t *context)
{
    sk_payment_t *payment = &state->payment;
    return_state_t returned = sum_refunds(state);
    bool is_undecided = payment->status == SK_PAYMENT_PENDING ||
                        (payment->reason == SK_REASON_UNMATCHED && context->order != nullptr &&
                         payment->status != SK_PAYMENT_DISMISSED);
    bool is_pending = false;
    sk_payment_effect_e effect = SK_EFFECT_NONE;

    if (is_undecided && returned.was_returned) {
        payment->reason = SK_REASON_REFUNDED_FIRST;
    } else if (is_undecided && context->order != nullptr) {
        payment->reason = compare_with_order(payment, context);
        effect = is_accepted_reason(payment->reason) ? SK_EFFECT_PAY_ORDER : SK_EFFECT_NONE;
        is_pending = payment->reason == SK_REASON_LATE &&
                     context->order->state == SK_ORDER_EXPIRED &&
                     context->late_units == SK_LATE_UNITS_PENDING;
    } else if (is_accepted_reason(payment->reason) &&
               (returned.was_returned || payment->status == SK_PAYMENT_REFUNDED)) {
        /* The shop meant to undo the purchase, so the order closes even if its refund failed. */
        effect = payment->status == SK_PAYMENT_ACCEPTED ? SK_EFFECT_REFUND_ORDER : SK_EFFECT_NONE;
        payment->reason = returned.is_returned ? payment->reason : SK_REASON_REFUND_FAILED;
    }
    payment->status = derive_status(payment, returned.is_returned, is_pending);
    return effect;
}
