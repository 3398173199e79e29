/* Applies each kind of part to the working set: orders, cancel, expire and barrier. */
#include "worker/consumer/working_set_orders.h"

#include <sys/param.h>

#include "worker/consumer/working_set_allocation.h"
#include "worker/consumer/working_set_amendments.h"
#include "worker/consumer/working_set_payments.h"

/* Stock that is being lowered still counts, because Redis may have reserved it. */
static bool
has_unallocated_stock(const sk_working_set_sale_t *sale, const sk_order_t *order)
{
    for (uint32_t i = 0; i < order->line_count; i++) {
        const sk_working_set_item_t *item = &sale->items.at[order->lines[i].item];
        if (item->stock - item->allocated < order->lines[i].quantity) {
            return false;
        }
    }
    return true;
}

/* Adds the order as unpaid or waiting, or as rejected if Redis was wrong about it. */
static void
add_winning_order(sk_working_set_t *working_set, sk_working_set_sale_t *sale, sk_order_t order)
{
    bool is_duplicate = sk_working_set_exceeds_buyer_limits(working_set, sale, &order);

    if (is_duplicate || (!sale->is_ranked && !has_unallocated_stock(sale, &order))) {
        order.state = SK_ORDER_REJECTED;
        order.pay_by_ms = 0;
        for (uint32_t i = 0; i < order.line_count; i++) {
            sk_working_set_item_t *item = &sale->items.at[order.lines[i].item];
            item->left_delta += MIN(item->stock - item->allocated, order.lines[i].quantity);
        }
        sale->needs_rebuild |= is_duplicate;
        sale->rejected_count++;
        sk_working_set_log_change(sale, &(sk_change_t){SK_CHANGE_ORDER, .order = &order});
    } else {
        sale->needs_rebuild |= sale->retired;
        if (sale->is_ranked) {
            sk_working_set_enqueue_order(working_set, sale, &order);
        } else {
            sk_working_set_serve_order(working_set, sale, &order);
        }
    }
    sk_working_set_match_payments(working_set,
                                  sk_working_set_add_order(working_set, &order, false));
}

static void
apply_entry(sk_working_set_t *working_set, sk_working_set_sale_t *sale,
            const sk_batch_entry_t *entry)
{
    const sk_order_t *order = &entry->order;

    if (!sk_working_set_has_items(sale, order)) {
        working_set->error = "an order names an item that its sale does not have";
        return;
    }
    for (uint32_t i = 0; i < order->line_count; i++) {
        if (entry->result != SK_RESERVATION_LOST || sk_batch_entry_is_partly_reserved(entry, i)) {
            sale->items.at[order->lines[i].item].ranking.slots_in_redis -= order->lines[i].quantity;
        }
    }
    sk_reservation_e result = sk_working_set_apply_late_entry(working_set, entry);
    if (result != SK_RESERVATION_WON) {
        for (uint32_t i = 0; i < order->line_count; i++) {
            if (result == SK_RESERVATION_VOID || sk_batch_entry_is_partly_reserved(entry, i)) {
                sale->items.at[order->lines[i].item].left_delta += order->lines[i].quantity;
            }
        }
        sk_working_set_log_change(sale, &(sk_change_t){SK_CHANGE_RELEASE, .order = order});
    } else if (!working_set->check_duplicates ||
               sk_working_set_find_order(working_set, &order->id) == nullptr) {
        add_winning_order(working_set, sale, *order);
    }
}

static void
apply_batch(sk_working_set_t *working_set, const sk_batch_t *batch)
{
    sk_working_set_batch_t *new_batch =
        sk_list_find(&working_set->batches, sk_batch_get_id(batch), sk_compare_ids);
    sk_working_set_sale_t *sale = sk_working_set_find_sale(working_set, sk_batch_get_sale(batch));

    if (sale == nullptr || sale->number == 0) {
        working_set->error = "its orders name a sale that does not exist";
        return;
    }
    if (new_batch == nullptr || new_batch->is_applied) {
        return;
    }
    new_batch->is_applied = true;
    if (batch->epoch < sale->barrier_epoch) {
        sale->dropped_count += batch->count;
        return;
    }
    for (uint32_t i = 0; i < batch->count; i++) {
        apply_entry(working_set, sale, &batch->entries[i]);
    }
    sk_working_set_log_change(sale, &(sk_change_t){SK_CHANGE_SETTLE, .batch = new_batch->id});
}

static void
apply_cancel(sk_working_set_t *working_set, const sk_cancel_t *request)
{
    sk_working_set_order_t *row = sk_working_set_find_order(working_set, &request->order);

    if (row != nullptr && row->order.state == SK_ORDER_WAITING) {
        if (request->by_operator || row->order.withdrawal_count < SK_WITHDRAWALS_MAX) {
            sk_working_set_withdraw_order(working_set, row);
        }
    } else if (row != nullptr && row->order.state == SK_ORDER_UNPAID) {
        sk_working_set_close_order(working_set, row, SK_ORDER_CANCELLED, true);
    } else if (row != nullptr && row->order.state == SK_ORDER_PAID && request->by_operator) {
        sk_working_set_close_order(working_set, row, SK_ORDER_CANCELLED, request->restock);
        sk_working_set_cancel_payment(working_set, row);
    }
}

/* No clock is read: `expire` is never sent before its time. */
static void
apply_expire(sk_working_set_t *working_set, const sk_expire_t *request)
{
    sk_working_set_expiry_t *expiry =
        sk_list_find(&working_set->expiries, &request->expiry, sk_compare_expiries);

    if (expiry == nullptr || expiry->is_applied || expiry->sale != request->sale) {
        return;
    }
    expiry->is_applied = true;
    for (size_t at = 0; at + sizeof(sk_id_t) <= expiry->orders.len; at += sizeof(sk_id_t)) {
        sk_working_set_order_t *row =
            sk_working_set_find_order(working_set, (const sk_id_t *) &expiry->orders.data[at]);
        if (row != nullptr && row->order.state == SK_ORDER_UNPAID) {
            sk_working_set_close_order(working_set, row, SK_ORDER_EXPIRED, true);
        }
    }
}

/* No epoch is selling at the barrier, so lowering the stock cannot invalidate a 202. */
static void
apply_barrier(sk_working_set_t *working_set, const sk_barrier_t *barrier)
{
    sk_working_set_sale_t *sale = sk_working_set_find_sale(working_set, barrier->sale);

    if (sale == nullptr || barrier->epoch <= sale->barrier_epoch || barrier->epoch > sale->epoch) {
        return;
    }
    sale->barrier_epoch = barrier->epoch;
    sale->barrier_advanced = true;
    for (sk_working_set_item_t *item = sale->items.at; item < sale->items.at + sale->items.count;
         item++) {
        if (item->wanted_stock != SK_NO_PENDING_STOCK) {
            int64_t lowest =
                item->wanted_stock > item->allocated ? item->wanted_stock : item->allocated;
            item->stock = lowest < item->stock ? lowest : item->stock;
            item->wanted_stock = SK_NO_PENDING_STOCK;
            item->stock_changed = true;
        }
    }
}

static void
log_counts(sk_working_set_sale_t *sale)
{
    for (uint32_t i = 0; i < sale->items.count; i++) {
        sk_working_set_item_t *item = &sale->items.at[i];
        /* sk_working_set_allocate logs a ranked sale's gate slots. */
        int64_t left_delta = sale->is_ranked ? 0 : item->left_delta;
        if (left_delta != 0 || item->paid_delta != 0) {
            sk_working_set_log_change(sale,
                                      &(sk_change_t){SK_CHANGE_COUNT, .item = i, .left = left_delta,
                                                     .paid = item->paid_delta});
            item->paid_delta = 0;
        }
        if (item->stock_changed) {
            sk_working_set_log_change(
                sale, &(sk_change_t){SK_CHANGE_STOCK, .item = i, .stock = (uint32_t) item->stock});
        }
    }
}

void
sk_working_set_apply(sk_working_set_t *working_set)
{
    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        switch (part->kind) {
        case SK_PART_ORDERS:
            apply_batch(working_set, &part->batch);
            break;
        case SK_PART_PAYMENT:
            sk_working_set_apply_notification(working_set, &part->notification);
            break;
        case SK_PART_CANCEL:
            apply_cancel(working_set, &part->cancel);
            break;
        case SK_PART_EXPIRE:
            apply_expire(working_set, &part->expire);
            break;
        case SK_PART_CLOCK:
            sk_working_set_apply_clock(working_set, &part->clock);
            break;
        case SK_PART_BARRIER:
            apply_barrier(working_set, &part->barrier);
            break;
        case SK_PART_PAY_URL:
            sk_working_set_apply_pay_url(working_set, &part->pay_url);
            break;
        case SK_PART_RESTOCK:
            sk_working_set_apply_restock(working_set, &part->restock);
            break;
        }
    }
    for (size_t i = 0; i < working_set->sales.count; i++) {
        log_counts(&working_set->sales.at[i]);
        working_set->out_of_memory |= working_set->sales.at[i].expiring.failed;
    }
    working_set->out_of_memory |= working_set->unmatched.memory.failed;
}
