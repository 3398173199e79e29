/* The working set's indexes, and an order's state transitions. */
#include "worker/consumer/working_set.h"

#include <assert.h>
#include <search.h>

int
sk_compare_expiries(const void *a, const void *b)
{
    int64_t left = *(const int64_t *) a;
    int64_t right = *(const int64_t *) b;
    return (left > right) - (left < right);
}

static int
compare_buyers(const void *a, const void *b)
{
    const sk_order_t *left = a;
    const sk_order_t *right = b;
    int by_sale = (int) sk_id_get_sale(&left->id) - (int) sk_id_get_sale(&right->id);
    return by_sale != 0 ? by_sale : strcmp(left->buyer, right->buyer);
}

static int
compare_payments(const void *a, const void *b)
{
    const sk_payment_t *left = a;
    const sk_payment_t *right = b;
    int by_id = strcmp(left->id, right->id);
    return by_id != 0 ? by_id : strcmp(left->provider, right->provider);
}

static void *
find_in_tree(const void *key, void *const *tree, int (*compare)(const void *, const void *))
{
    void *const *node = tfind(key, tree, compare);
    return node == nullptr ? nullptr : *node;
}

sk_working_set_sale_t *
sk_working_set_find_sale(const sk_working_set_t *working_set, uint32_t number)
{
    return sk_list_find(&working_set->sales, &number, sk_compare_sales);
}

sk_working_set_order_t *
sk_working_set_find_order(const sk_working_set_t *working_set, const sk_id_t *id)
{
    return find_in_tree(id, &working_set->orders_by_id, sk_compare_ids);
}

sk_working_set_payment_t *
sk_working_set_find_payment(const sk_working_set_t *working_set,
                            const sk_working_set_payment_t *key)
{
    return find_in_tree(key, &working_set->payments_by_id, compare_payments);
}

bool
sk_working_set_has_items(const sk_working_set_sale_t *sale, const sk_order_t *order)
{
    for (uint32_t i = 0; i < order->line_count; i++) {
        if (order->lines[i].item >= sale->items.count) {
            return false;
        }
    }
    return true;
}

bool
sk_working_set_exceeds_buyer_limits(const sk_working_set_t *working_set,
                                    const sk_working_set_sale_t *sale, const sk_order_t *order)
{
    uint32_t units = order->quantity;

    if (!working_set->check_duplicates) {
        return false;
    }
    for (const sk_working_set_order_t *row =
             find_in_tree(order, &working_set->orders_by_buyer, compare_buyers);
         row != nullptr; row = row->next_of_buyer) {
        if (sk_order_is_live(&row->order)) {
            if (row->order.state != SK_ORDER_PAID || row->order.sequence == order->sequence) {
                return true;
            }
            units += row->order.quantity;
        }
    }
    return sale->max_units == 0 ? order->sequence != 0
                                : order->sequence == 0 || units > sale->max_units;
}

static void
link_buyer_order(sk_working_set_t *working_set, sk_working_set_order_t *row)
{
    sk_working_set_order_t **first = tsearch(row, &working_set->orders_by_buyer, compare_buyers);

    working_set->out_of_memory |= first == nullptr;
    if (first != nullptr && *first != row) {
        row->next_of_buyer = (*first)->next_of_buyer;
        (*first)->next_of_buyer = row;
    }
}

sk_working_set_order_t *
sk_working_set_add_order(sk_working_set_t *working_set, const sk_order_t *order, bool stored)
{
    sk_working_set_order_t *row = &working_set->orders.at[working_set->orders.count++];

    *row = (sk_working_set_order_t){*order, .stored = stored,
                                    .is_newly_paid = !stored && order->state == SK_ORDER_PAID};
    if (stored || working_set->indexes_new_orders) {
        working_set->out_of_memory |=
            tsearch(row, &working_set->orders_by_id, sk_compare_ids) == nullptr;
    }
    if (working_set->check_duplicates) {
        link_buyer_order(working_set, row);
    }
    return row;
}

sk_working_set_payment_t *
sk_working_set_add_payment(sk_working_set_t *working_set, const sk_working_set_payment_t *row)
{
    sk_working_set_payment_t *added = &working_set->payments.at[working_set->payments.count++];

    *added = *row;
    working_set->out_of_memory |=
        tsearch(added, &working_set->payments_by_id, compare_payments) == nullptr;
    return added;
}

void
sk_working_set_log_change(sk_working_set_sale_t *sale, const sk_change_t *change)
{
    sk_change_append(&sale->log, change);
    sale->event_count += change->event != SK_EVENT_NONE;
}

static void
change_state(sk_working_set_sale_t *sale, sk_working_set_order_t *row, sk_order_state_e state)
{
    static const sk_event_e events[] = {
        [SK_ORDER_REFUNDED] = SK_EVENT_REFUNDED,
        [SK_ORDER_EXPIRED] = SK_EVENT_EXPIRED,
        [SK_ORDER_CANCELLED] = SK_EVENT_CANCELLED,
    };

    row->order.state = state;
    row->changed = true;
    sk_working_set_log_change(
        sale, &(sk_change_t){SK_CHANGE_ORDER, events[state], &row->order,
                             .payment = row->accepted ? &row->accepted->state.payment : nullptr});
}

void
sk_working_set_reopen_order(sk_working_set_t *working_set, sk_working_set_order_t *row)
{
    sk_working_set_sale_t *sale =
        sk_working_set_find_sale(working_set, sk_id_get_sale(&row->order.id));

    assert(row->order.state == SK_ORDER_EXPIRED);
    for (uint32_t i = 0; i < row->order.line_count; i++) {
        sale->items.at[row->order.lines[i].item].allocated += row->order.lines[i].quantity;
    }
    row->order.state = SK_ORDER_UNPAID;
}

void
sk_working_set_mark_paid(sk_working_set_sale_t *sale, sk_order_t *order,
                         const sk_payment_t *payment)
{
    assert(order->state == SK_ORDER_UNPAID);
    for (uint32_t i = 0; i < order->line_count; i++) {
        sale->items.at[order->lines[i].item].paid_delta += order->lines[i].quantity;
    }
    order->state = SK_ORDER_PAID;
    sk_working_set_log_change(
        sale, &(sk_change_t){SK_CHANGE_ORDER, SK_EVENT_PAID, order, .payment = payment});
}

void
sk_working_set_pay_order(sk_working_set_t *working_set, sk_working_set_order_t *row,
                         sk_working_set_payment_t *payment)
{
    row->accepted = payment;
    row->is_newly_paid = true;
    row->changed = true;
    sk_working_set_mark_paid(sk_working_set_find_sale(working_set, sk_id_get_sale(&row->order.id)),
                             &row->order, &payment->state.payment);
}

void
sk_working_set_close_order(sk_working_set_t *working_set, sk_working_set_order_t *row,
                           sk_order_state_e state, bool restock)
{
    sk_working_set_sale_t *sale =
        sk_working_set_find_sale(working_set, sk_id_get_sale(&row->order.id));

    assert(sk_order_is_live(&row->order));
    for (uint32_t i = 0; i < row->order.line_count; i++) {
        sk_working_set_item_t *item = &sale->items.at[row->order.lines[i].item];
        int64_t quantity = row->order.lines[i].quantity;

        item->allocated -= quantity;
        if (row->order.state == SK_ORDER_PAID) {
            item->paid_delta -= quantity;
        }
        if (restock) {
            item->left_delta += quantity;
        } else {
            item->stock -= quantity;
            item->stock_changed = true;
        }
    }
    row->written_off = !restock;
    change_state(sale, row, state);
}

static void
skip_free(void *)
{
}

void
sk_working_set_free(sk_working_set_t *working_set)
{
    for (size_t i = 0; i < working_set->sales.count; i++) {
        sk_list_free(&working_set->sales.at[i].items);
        sk_buf_free(&working_set->sales.at[i].log);
        sk_buf_free(&working_set->sales.at[i].expiring);
    }
    for (size_t i = 0; i < working_set->payments.count; i++) {
        sk_list_free(&working_set->payments.at[i].state.refunds);
    }
    sk_list_free(&working_set->late_reservations);
    tdestroy(working_set->orders_by_id, skip_free);
    tdestroy(working_set->orders_by_buyer, skip_free);
    tdestroy(working_set->payments_by_id, skip_free);
    sk_list_free(&working_set->sales);
    sk_list_free(&working_set->batches);
    sk_list_free(&working_set->expiries);
    sk_list_free(&working_set->orders);
    sk_list_free(&working_set->payments);
    sk_list_free(&working_set->unmatched);
    PQclear(working_set->expiry_rows);
    *working_set = (sk_working_set_t){};
}
