#include "worker/operations/payment_actions.h"

#include <inttypes.h>
#include <stdio.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "core/model/payment_state.h"
#include "generated/sql.h"
#include "worker/operations/queued_action.h"
#include "worker/postgres/payments.h"
#include "worker/postgres/schema.h"

typedef struct {
    char id[SK_ID_TEXT_LEN + 1];
    bool is_stored;
    sk_order_state_e state;
    bool is_written_off;
    int64_t quantity;
    int64_t amount;
    char currency[4];
    int64_t sale_stock;
} order_summary_t;

/* Reads the order `order->id`. */
static bool
load_order(sk_db_t *db, order_summary_t *order)
{
    PGresult *row =
        sk_db_query(db, sk_sql_orders_select_summary, SK_VALUES(sk_bind_string(order->id)));
    bool succeeded = row != nullptr;

    order->is_stored = PQntuples(row) == 1;
    if (order->is_stored) {
        succeeded = sk_order_state_parse(sk_db_get_text(row, 0, "state"), &order->state) ||
                    sk_fail("order %s has an unknown state", order->id);
        order->is_written_off = sk_db_get_number(row, 0, "written_off");
        order->quantity = sk_db_get_number(row, 0, "quantity");
        order->amount = sk_db_get_number(row, 0, "amount");
        order->sale_stock = sk_db_get_number(row, 0, "sale_stock");
        sk_db_copy_string(row, 0, "currency", order->currency, sizeof(order->currency));
    }
    PQclear(row);
    return succeeded;
}

static bool
require_order(sk_operation_t *operation, const sk_id_t *id, order_summary_t *order)
{
    sk_id_format(id, order->id);
    if (!sk_schema_check(&operation->connections->db) ||
        !load_order(&operation->connections->db, order)) {
        return sk_operation_fail_unavailable(operation);
    }
    return order->is_stored ||
           sk_operation_fail(operation, SK_ERROR_NOT_FOUND,
                             "there is no order %s, unless a worker has yet to store it",
                             order->id);
}

/* Reads the payment with the provider and id in `payment`. */
static bool
load_payment(sk_db_t *db, sk_payment_t *payment, bool *is_stored)
{
    PGresult *row =
        sk_db_query(db, sk_sql_payments_select_one,
                    SK_VALUES(sk_bind_string(payment->provider), sk_bind_string(payment->id)));

    *is_stored = PQntuples(row) == 1;
    bool succeeded = row != nullptr && (!*is_stored || sk_payment_read_row(row, 0, payment));
    PQclear(row);
    return succeeded;
}

static bool
check_resolved(sk_db_t *db, void *context, bool *is_applied)
{
    const sk_payment_t *payment = context;
    bool succeeded = load_payment(db, context, is_applied);

    *is_applied &= payment->status != SK_PAYMENT_PENDING;
    return succeeded;
}

static bool
check_dismissed(sk_db_t *db, void *context, bool *is_applied)
{
    const sk_payment_t *payment = context;
    bool succeeded = load_payment(db, context, is_applied);

    *is_applied &= !sk_payment_status_is_dismissible(payment->status);
    return succeeded;
}

static bool
check_restocked(sk_db_t *db, void *context, bool *is_applied)
{
    order_summary_t *order = context;
    bool succeeded = load_order(db, order);

    *is_applied = !order->is_written_off;
    return succeeded;
}

bool
sk_pay_order(sk_operation_t *operation, const sk_id_t *id, sk_payment_t *result)
{
    order_summary_t order = {};
    int64_t settled_count = 0;

    if (!require_order(operation, id, &order)) {
        return false;
    }
    if (order.state != SK_ORDER_UNPAID && order.state != SK_ORDER_EXPIRED) {
        return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                 "order %s is %s, so it cannot be paid; nothing was changed",
                                 order.id, sk_order_state_get_name(order.state));
    }
    if (!sk_db_query_number(&operation->connections->db, sk_sql_payments_count_settled,
                            SK_VALUES(sk_bind_string(SK_MANUAL_PROVIDER), sk_bind_string(order.id)),
                            &settled_count)) {
        return sk_operation_fail_unavailable(operation);
    }
    sk_part_t part = {SK_PART_PAYMENT, .notification = {.provider = SK_MANUAL_PROVIDER,
                                                        .has_order = true,
                                                        .order = *id,
                                                        .amount = order.amount,
                                                        .received_at_ms = sk_get_realtime_ms()}};
    /* A repeat has the same id, until the earlier payment has been handed back. */
    snprintf(part.notification.payment, sizeof(part.notification.payment), "%s-%" PRId64, order.id,
             settled_count + 1);
    memcpy(part.notification.currency, order.currency, sizeof(order.currency));
    *result = sk_payment_create_state(&part.notification).payment;
    if (!sk_apply_through_queue(operation, &part, "payment", check_resolved, result)) {
        return false;
    }
    return result->status == SK_PAYMENT_ACCEPTED ||
           sk_operation_fail(operation, SK_ERROR_PARTIAL_RESULT,
                             "the payment did not pay order %s (%s); return the money, and then "
                             "run `seckill payments dismiss %s %s`",
                             order.id, sk_payment_reason_get_name(result->reason), result->provider,
                             result->id);
}

static bool
reject_status(sk_operation_t *operation, const sk_payment_t *payment)
{
    return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                             "the payment is %s, and only one that is refund_due or unmatched can "
                             "be dismissed%s",
                             sk_payment_status_get_name(payment->status),
                             payment->status == SK_PAYMENT_ACCEPTED
                                 ? "; run `seckill orders cancel` on its order first"
                                 : "");
}

bool
sk_dismiss_payment(sk_operation_t *operation, const char *provider, const char *payment_id,
                   sk_payment_t *result)
{
    sk_part_t part = {SK_PART_PAYMENT, .notification = {.type = SK_NOTIFICATION_DISMISSED,
                                                        .received_at_ms = sk_get_realtime_ms()}};
    sk_notification_t *notification = &part.notification;
    sk_db_t *db = &operation->connections->db;
    bool is_stored = false;

    bool is_valid_key = sk_text_copy_plain(notification->provider, sizeof(notification->provider),
                                           sk_text_from_string(provider)) &&
                        sk_text_copy_plain(notification->payment, sizeof(notification->payment),
                                           sk_text_from_string(payment_id));
    *result = sk_payment_create_state(notification).payment;
    if (is_valid_key && !(sk_schema_check(db) && load_payment(db, result, &is_stored))) {
        return sk_operation_fail_unavailable(operation);
    }
    if (!is_stored) {
        return sk_operation_fail(
            operation, SK_ERROR_NOT_FOUND,
            "provider \"%s\" has no payment \"%s\"; see `seckill payments list`",
            sk_sanitize_string(provider).text, sk_sanitize_string(payment_id).text);
    }
    notification->has_order = result->has_order;
    notification->order = result->order;
    if (sk_payment_status_is_dismissible(result->status) &&
        !sk_apply_through_queue(operation, &part, "dismissal", check_dismissed, result)) {
        return false;
    }
    return result->status == SK_PAYMENT_DISMISSED || reject_status(operation, result);
}

bool
sk_restock_order(sk_operation_t *operation, const sk_id_t *id, int64_t *quantity)
{
    order_summary_t order = {};

    if (!require_order(operation, id, &order)) {
        return false;
    }
    if (!order.is_written_off) {
        return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                 "order %s is %s and has no written-off units; nothing was changed",
                                 order.id, sk_order_state_get_name(order.state));
    }
    if (order.sale_stock + order.quantity > SK_STOCK_MAX) {
        return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                 "the sale's stock would exceed %d; nothing was changed",
                                 SK_STOCK_MAX);
    }
    *quantity = order.quantity;
    return sk_apply_through_queue(operation, &(sk_part_t){SK_PART_RESTOCK, .restock = *id},
                                  "restock", check_restocked, &order);
}
