/* Applies and stores amendments to orders. */
#include "worker/consumer/working_set_amendments.h"

#include "generated/sql.h"

void
sk_working_set_log_amendment(sk_working_set_t *working_set, sk_working_set_order_t *row)
{
    sk_change_kind_e kind = sk_order_is_live(&row->order) ? SK_CHANGE_ORDER : SK_CHANGE_AMEND;

    row->is_amended = true;
    sk_working_set_log_change(sk_working_set_find_sale(working_set, sk_id_get_sale(&row->order.id)),
                              &(sk_change_t){kind, .order = &row->order});
}

void
sk_working_set_apply_pay_url(sk_working_set_t *working_set, const sk_pay_url_t *request)
{
    sk_working_set_order_t *row = sk_working_set_find_order(working_set, &request->order);

    if (row != nullptr && sk_order_is_live(&row->order) && row->order.state != SK_ORDER_PAID &&
        strcmp(row->order.pay_url, request->url) != 0) {
        memcpy(row->order.pay_url, request->url, sizeof(row->order.pay_url));
        sk_working_set_log_amendment(working_set, row);
    }
}

void
sk_working_set_apply_restock(sk_working_set_t *working_set, const sk_id_t *id)
{
    sk_working_set_order_t *row = sk_working_set_find_order(working_set, id);

    if (row == nullptr || !row->written_off) {
        return;
    }
    sk_working_set_sale_t *sale = sk_working_set_find_sale(working_set, sk_id_get_sale(id));
    int64_t total_stock = row->order.quantity;
    for (size_t i = 0; i < sale->items.count; i++) {
        total_stock += sale->items.at[i].stock;
    }
    if (total_stock > SK_STOCK_MAX) {
        working_set->error = "a restock would exceed the maximum stock of its sale";
        return;
    }
    for (uint32_t i = 0; i < row->order.line_count; i++) {
        sk_working_set_item_t *item = &sale->items.at[row->order.lines[i].item];
        item->stock += row->order.lines[i].quantity;
        item->restocked += row->order.lines[i].quantity;
        item->left_delta += row->order.lines[i].quantity;
        item->stock_changed = true;
    }
    row->written_off = false;
    row->is_amended = true;
}

void
sk_working_set_store_restocks(const sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t items = {};

    for (size_t i = 0; i < working_set->sales.count; i++) {
        const sk_working_set_sale_t *sale = &working_set->sales.at[i];
        for (uint32_t index = 0; index < sale->items.count; index++) {
            if (sale->items.at[index].restocked > 0) {
                sk_rows_add(&items, SK_VALUES(sk_bind_int(sale->number), sk_bind_int(index),
                                              sk_bind_int(sale->items.at[index].restocked)));
            }
        }
    }
    sk_db_write_rows(db, sk_sql_items_add_stock, &items);
}

void
sk_working_set_store_amendments(const sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t amended = {};
    char id[SK_ID_TEXT_LEN + 1];

    for (size_t i = 0; i < working_set->orders.count; i++) {
        const sk_working_set_order_t *row = &working_set->orders.at[i];
        const sk_order_t *order = &row->order;
        if (row->is_amended) {
            sk_id_format(&order->id, id);
            sk_rows_add(
                &amended,
                SK_VALUES(sk_bind_string(id), sk_bind_bigint(order->refunded),
                          sk_bind_bool(order->is_refund_due),
                          sk_bind_string(order->pay_url[0] == '\0' ? nullptr : order->pay_url),
                          sk_bind_bool(row->written_off), sk_bind_int(order->attempt)));
        }
    }
    sk_db_write_rows(db, sk_sql_orders_amend, &amended);
}
