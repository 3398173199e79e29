/* Runs the state machine of core/model/payment_state.h, and applies its effects. */
#include "worker/consumer/working_set_payments.h"

#include <sys/param.h>

#include "worker/consumer/working_set_allocation.h"
#include "worker/consumer/working_set_amendments.h"
#include "worker/runtime/log.h"

static sk_working_set_order_t *
find_payment_order(const sk_working_set_t *working_set, const sk_payment_t *payment)
{
    return payment->has_order ? sk_working_set_find_order(working_set, &payment->order) : nullptr;
}

static void
link_payment(sk_working_set_payment_t *row, sk_working_set_order_t *order)
{
    row->next_of_order = order->payments;
    order->payments = row;
    if (row->state.payment.status == SK_PAYMENT_ACCEPTED) {
        order->accepted = row;
    }
}

void
sk_working_set_link_payments(sk_working_set_t *working_set)
{
    for (size_t i = 0; i < working_set->payments.count; i++) {
        sk_working_set_payment_t *row = &working_set->payments.at[i];
        sk_working_set_order_t *order = find_payment_order(working_set, &row->state.payment);
        if (order != nullptr && sk_payment_is_matched(&row->state.payment)) {
            link_payment(row, order);
        }
    }
}

/* Computes what the view order_refunds does. Returns whether the order changed. */
static bool
update_order_refunds(sk_working_set_order_t *row)
{
    const sk_payment_t *paying = nullptr;
    int64_t total = 0;
    bool is_refund_due = false;

    for (const sk_working_set_payment_t *at = row->payments; at != nullptr;
         at = at->next_of_order) {
        const sk_payment_t *payment = &at->state.payment;
        paying = sk_payment_has_paid_order(payment) ? payment : paying;
        total = MIN(total + MAX(payment->refunded, 0), SK_AMOUNT_MAX);
        is_refund_due |= payment->status == SK_PAYMENT_REFUND_DUE;
    }
    int64_t refunded = paying != nullptr ? MAX(paying->refunded, 0) : total;
    bool is_changed = refunded != row->order.refunded || is_refund_due != row->order.is_refund_due;
    row->order.refunded = refunded;
    row->order.is_refund_due = is_refund_due;
    row->is_amended |= is_changed;
    return is_changed;
}

static void
log_event(const sk_working_set_t *working_set, const sk_working_set_payment_t *row,
          const sk_working_set_order_t *order, sk_event_e event)
{
    if (event != SK_EVENT_NONE) {
        sk_working_set_log_change(sk_working_set_find_sale(working_set, row->sale),
                                  &(sk_change_t){SK_CHANGE_EVENT, event,
                                                 order == nullptr ? nullptr : &order->order,
                                                 .payment = &row->state.payment});
    }
}

static bool
is_unmatched_success(const sk_payment_t *payment)
{
    return payment->status == SK_PAYMENT_UNMATCHED && sk_payment_has_succeeded(payment);
}

static bool
is_disputed(const sk_payment_t *payment)
{
    return sk_payment_is_matched(payment) && payment->dispute != SK_DISPUTE_NONE;
}

static sk_event_e
select_status_event(const sk_payment_t *before, const sk_payment_t *after)
{
    int64_t refunded_before = sk_payment_is_matched(before) ? before->refunded : 0;

    if (after->status == SK_PAYMENT_REFUND_DUE && before->status != SK_PAYMENT_REFUND_DUE) {
        return SK_EVENT_REFUND_DUE;
    }
    if (is_unmatched_success(after) && !is_unmatched_success(before)) {
        return SK_EVENT_UNMATCHED;
    }
    if (!sk_payment_is_matched(after) || after->status == SK_PAYMENT_REFUNDED ||
        after->refunded == refunded_before) {
        return SK_EVENT_NONE;
    }
    return after->refunded > refunded_before ? SK_EVENT_PARTIALLY_REFUNDED : SK_EVENT_REFUND_FAILED;
}

static bool
can_reopen_order(const sk_working_set_t *working_set, const sk_working_set_sale_t *sale,
                 const sk_order_t *order)
{
    /* In an instant sale, sk_reserve_for_late_payments checks that the sale is selling. */
    bool has_units = sale->is_ranked ? sk_working_set_can_serve_now(sale, order)
                                     : sk_working_set_has_units(sale, order);

    return has_units && !sk_working_set_exceeds_buyer_limits(working_set, sale, order);
}

static sk_payment_effect_e
resolve_state(const sk_working_set_t *working_set, sk_working_set_payment_t *row,
              const sk_working_set_order_t *order, sk_late_units_e late_units)
{
    sk_payment_context_t context = {};

    if (order != nullptr) {
        const sk_working_set_sale_t *sale =
            sk_working_set_find_sale(working_set, sk_id_get_sale(&order->order.id));
        bool is_eligible = order->order.state == SK_ORDER_EXPIRED &&
                           can_reopen_order(working_set, sale, &order->order);
        context = (sk_payment_context_t){&order->order, sale->currency,
                                         is_eligible ? late_units : SK_LATE_UNITS_REFUSED};
    }
    return sk_payment_resolve(&row->state, &context);
}

/*
 * Resolves the payment, which was `before`, and logs what changed. `order` is the order that it
 * names, or null. Returns whether the payment paid that order.
 */
static bool
resolve_payment(sk_working_set_t *working_set, sk_working_set_payment_t *row,
                const sk_payment_t *before, sk_working_set_order_t *order,
                sk_late_units_e late_units)
{
    const sk_payment_t *payment = &row->state.payment;
    sk_payment_effect_e effect = resolve_state(working_set, row, order, late_units);

    row->changed = true;
    if (order == nullptr || !sk_payment_is_matched(payment)) {
        log_event(working_set, row, nullptr, select_status_event(before, payment));
        return false;
    }
    if (!sk_payment_is_matched(before)) {
        link_payment(row, order);
    }
    bool is_amended = update_order_refunds(order);
    bool closes_order = effect == SK_EFFECT_REFUND_ORDER && order->order.state == SK_ORDER_PAID;
    if (effect == SK_EFFECT_PAY_ORDER) {
        if (order->order.state == SK_ORDER_EXPIRED) {
            sk_working_set_reopen_order(working_set, order);
        }
        sk_working_set_pay_order(working_set, order, row);
    } else if (is_amended && !closes_order) {
        sk_working_set_log_amendment(working_set, order);
    }
    if (is_disputed(payment) && !is_disputed(before)) {
        log_event(working_set, row, order, SK_EVENT_DISPUTED);
    }
    if (closes_order) {
        sk_working_set_close_order(working_set, order, SK_ORDER_REFUNDED, false);
    }
    log_event(working_set, row, order, select_status_event(before, payment));
    return effect == SK_EFFECT_PAY_ORDER;
}

void
sk_working_set_match_payments(sk_working_set_t *working_set, sk_working_set_order_t *order)
{
    for (size_t i = 0; i < working_set->unmatched.count; i++) {
        sk_working_set_payment_t *row = &working_set->payments.at[working_set->unmatched.at[i]];
        if (sk_id_equals(&row->state.payment.order, &order->order.id) &&
            row->state.payment.reason == SK_REASON_UNMATCHED) {
            sk_payment_t before = row->state.payment;
            row->sale = sk_id_get_sale(&order->order.id);
            resolve_payment(working_set, row, &before, order, SK_LATE_UNITS_PENDING);
        }
    }
}

void
sk_working_set_cancel_payment(sk_working_set_t *working_set, sk_working_set_order_t *order)
{
    if (order->accepted != nullptr) {
        sk_payment_t before = order->accepted->state.payment;
        order->accepted->state.payment.reason = SK_REASON_CANCELLED;
        resolve_payment(working_set, order->accepted, &before, order, SK_LATE_UNITS_REFUSED);
    }
}

sk_reservation_e
sk_working_set_apply_late_entry(sk_working_set_t *working_set, const sk_batch_entry_t *entry)
{
    /* A void reservation may have raced another one for the same payment, so it is retried. */
    static const sk_late_units_e late_units[] = {
        [SK_RESERVATION_WON] = SK_LATE_UNITS_RESERVED,
        [SK_RESERVATION_LOST] = SK_LATE_UNITS_REFUSED,
        [SK_RESERVATION_VOID] = SK_LATE_UNITS_PENDING,
    };
    const sk_late_reservation_t *reservation =
        sk_list_find(&working_set->late_reservations, &entry->order.id, sk_compare_ids);

    if (reservation == nullptr) {
        return entry->result;
    }
    sk_payment_t before = reservation->payment->state.payment;
    sk_working_set_order_t *order = find_payment_order(working_set, &before);
    bool has_used_units = before.status == SK_PAYMENT_PENDING &&
                          resolve_payment(working_set, reservation->payment, &before, order,
                                          late_units[entry->result]);
    if (has_used_units && order != nullptr && order->order.attempt < entry->order.attempt) {
        order->order.attempt = entry->order.attempt;
        sk_working_set_log_amendment(working_set, order);
    }

    /* Both results release the reservation's hold, and a void one also returns its units. */
    return has_used_units || entry->result == SK_RESERVATION_LOST ? SK_RESERVATION_LOST
                                                                  : SK_RESERVATION_VOID;
}

static bool
has_other_currency(const sk_payment_t *payment, const sk_notification_t *notification)
{
    return payment->status == SK_PAYMENT_ACCEPTED && notification->currency[0] != '\0' &&
           strcmp(notification->currency, payment->currency) != 0;
}

static void
record_notification(sk_working_set_t *working_set, sk_working_set_payment_t *row,
                    const sk_notification_t *notification, bool has_reused_id)
{
    sk_payment_t *payment = &row->state.payment;
    sk_payment_t before = *payment;

    if (!sk_payment_record(&row->state, notification)) {
        return;
    }
    working_set->out_of_memory |= row->state.refunds.memory.failed;
    if (has_reused_id) {
        payment->reason = SK_REASON_DUPLICATE_ID;
    }
    if (notification->has_order && sk_id_equals(&notification->order, &payment->order)) {
        uint32_t sale = sk_id_get_sale(&payment->order);
        row->sale = sk_working_set_find_sale(working_set, sale) == nullptr ? 0 : sale;
    }
    if (sk_payment_has_succeeded(payment) && !sk_payment_has_succeeded(&before)) {
        row->received_at_ms = notification->received_at_ms;
    }
    resolve_payment(working_set, row, &before, find_payment_order(working_set, payment),
                    SK_LATE_UNITS_PENDING);
    if (payment->reason == SK_REASON_UNMATCHED && payment->has_order) {
        size_t index = (size_t) (row - working_set->payments.at);
        sk_list_add(&working_set->unmatched, &index);
    }
}

void
sk_working_set_apply_notification(sk_working_set_t *working_set,
                                  const sk_notification_t *notification)
{
    sk_working_set_payment_t initial = {sk_payment_create_state(notification),
                                        .received_at_ms = notification->received_at_ms};
    sk_working_set_payment_t *row = sk_working_set_find_payment(working_set, &initial);
    bool has_reused_id =
        row != nullptr && sk_payment_is_id_reused(&row->state.payment, notification);

    if (has_reused_id) {
        sk_payment_derive_id(&initial.state.payment, &notification->order);
        if (sk_working_set_find_payment(working_set, &initial) != nullptr) {
            return;
        }
        row = nullptr;
    }
    if (row == nullptr) {
        row = sk_working_set_add_payment(working_set, &initial);
    }
    if (notification->type == SK_NOTIFICATION_REFUNDED &&
        has_other_currency(&row->state.payment, notification)) {
        sk_warn("ignoring a refund of %s payment %s: its currency is %s, and the payment's is %s",
                notification->provider, notification->payment, notification->currency,
                row->state.payment.currency);
        return;
    }
    record_notification(working_set, row, notification, has_reused_id);
}
