/* Decodes rows of the `orders` table. */
#include "worker/postgres/orders.h"

#include "worker/runtime/log.h"

sk_order_reader_t
sk_order_reader_create(const PGresult *result)
{
    return (sk_order_reader_t){
        .result = result,
        .id = sk_db_find_column(result, "id"),
        .buyer = sk_db_find_column(result, "buyer"),
        .state = sk_db_find_column(result, "state"),
        .item = sk_db_find_column(result, "item"),
        .quantity = sk_db_find_column(result, "quantity"),
        .attempt = sk_db_find_column(result, "attempt"),
        .amount = sk_db_find_column(result, "amount"),
        .created_at = sk_db_find_column(result, "created_at"),
        .pay_by = sk_db_find_column(result, "pay_by"),
        .rank = sk_db_find_column(result, "rank"),
        .withdrawal_count = sk_db_find_column(result, "withdrawal_count"),
        .refunded = sk_db_find_column(result, "refunded"),
        .is_refund_due = sk_db_find_column(result, "is_refund_due"),
        .pay_url = sk_db_find_column(result, "pay_url"),
        .written_off = sk_db_find_column(result, "written_off"),
        .sequence = sk_db_find_column(result, "sequence"),
        .line_items = sk_db_find_column(result, "line_items"),
        .line_quantities = sk_db_find_column(result, "line_quantities"),
        .line_amounts = sk_db_find_column(result, "line_amounts"),
    };
}

static void
read_lines(const sk_order_reader_t *reader, int row, sk_order_t *order)
{
    const PGresult *result = reader->result;
    int64_t items[SK_ORDER_LINES_MAX] = {sk_db_get_number(result, row, reader->item)};
    int64_t quantities[SK_ORDER_LINES_MAX] = {sk_db_get_number(result, row, reader->quantity)};
    int64_t amounts[SK_ORDER_LINES_MAX] = {sk_db_get_number(result, row, reader->amount)};
    size_t count = 1;

    if (sk_db_is_null(result, row, reader->item)) {
        count = sk_db_get_array(result, row, reader->line_items, items, SK_COUNT(items));
        sk_db_get_array(result, row, reader->line_quantities, quantities, count);
        sk_db_get_array(result, row, reader->line_amounts, amounts, count);
    }
    for (size_t i = 0; i < count; i++) {
        sk_order_add_line(
            order, (sk_order_line_t){(uint32_t) items[i], (uint32_t) quantities[i], amounts[i]});
    }
}

bool
sk_order_read_row(const sk_order_reader_t *reader, int row, sk_order_t *order)
{
    const PGresult *result = reader->result;
    sk_text_t id = sk_db_get_text(result, row, reader->id);
    sk_text_t state = sk_db_get_text(result, row, reader->state);

    *order = (sk_order_t){
        .attempt = (uint32_t) sk_db_get_number(result, row, reader->attempt),
        .sequence = (uint32_t) sk_db_get_number(result, row, reader->sequence),
        .created_at_ms = sk_db_get_number(result, row, reader->created_at),
        .pay_by_ms = sk_db_get_number(result, row, reader->pay_by),
        .rank = sk_db_get_number(result, row, reader->rank),
        .withdrawal_count = (uint32_t) sk_db_get_number(result, row, reader->withdrawal_count),
        .refunded = sk_db_get_number(result, row, reader->refunded),
        .is_refund_due = sk_db_get_number(result, row, reader->is_refund_due),
    };
    sk_db_copy_string(result, row, reader->pay_url, order->pay_url, sizeof(order->pay_url));
    sk_db_copy_string(result, row, reader->buyer, order->buyer, sizeof(order->buyer));
    read_lines(reader, row, order);
    return (sk_id_parse(id, &order->id) && sk_order_state_parse(state, &order->state)) ||
           sk_fail("cannot decode the order with id \"%s\" and state \"%s\"", id.data, state.data);
}
