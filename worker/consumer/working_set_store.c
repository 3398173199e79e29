/*
 * Writes the working set in an order that satisfies every constraint after each statement: units
 * are freed, then allocated, and only then is stock lowered.
 */
#include "worker/consumer/working_set_store.h"

#include "generated/sql.h"
#include "worker/consumer/working_set_allocation.h"
#include "worker/consumer/working_set_amendments.h"
#include "worker/consumer/working_set_payment_rows.h"
#include "worker/postgres/sales.h"

/*
 * How long after its due time the sweep sends an `expire`, if the delayed message has not arrived.
 */
constexpr int SWEEP_AFTER_MS = 300;

typedef struct {
    sk_id_t id; /* first, for sk_compare_ids */
    const sk_working_set_order_t *row;
} sort_key_t;

constexpr int LINE_ARRAY_COUNT = 3;

/* Sets the items, quantities and amounts, which borrow `lines`. They are NULL for one line. */
static void
bind_line_arrays(const sk_order_t *order, sk_rows_t *lines, sk_value_t arrays[LINE_ARRAY_COUNT])
{
    Oid type;

    for (uint32_t i = 0; order->line_count > 1 && i < order->line_count; i++) {
        const sk_order_line_t *line = &order->lines[i];
        sk_rows_add(lines, SK_VALUES(sk_bind_int(line->item), sk_bind_int(line->quantity),
                                     sk_bind_bigint(line->amount)));
    }
    for (size_t i = 0; i < LINE_ARRAY_COUNT; i++) {
        arrays[i] = sk_bind_bytes(lines->count > 0 ? sk_rows_finish_column(lines, i, &type)
                                                   : (sk_text_t){});
    }
}

/* Inserts in id order, so that PostgreSQL appends to the primary key without a search. */
static void
store_orders(const sk_working_set_t *working_set, sk_db_t *db)
{
    SK_LIST(sort_key_t) sorted = {};
    sk_rows_t changed = {};
    sk_rows_t lines = {};
    sk_value_t arrays[LINE_ARRAY_COUNT];
    sk_buf_t added = {};
    char id[SK_ID_TEXT_LEN + 1];

    for (size_t i = 0; i < working_set->orders.count; i++) {
        const sk_working_set_order_t *row = &working_set->orders.at[i];
        sort_key_t key = {row->order.id, row};
        sk_list_add(&sorted, &key);
    }
    sk_list_sort(&sorted, sk_compare_ids);
    added.failed = sorted.memory.failed;

    for (size_t i = 0; i < sorted.count; i++) {
        const sk_working_set_order_t *row = sorted.at[i].row;
        const sk_order_t *order = &row->order;
        sk_value_t state = sk_bind_string(sk_order_state_get_name(order->state));
        sk_value_t paid_at = sk_bind_time(row->is_newly_paid ? working_set->now_ms : 0);
        sk_value_t closed_at = sk_bind_time(sk_order_is_live(order) ? 0 : working_set->now_ms);
        sk_value_t rank = sk_bind_null_if(order->rank == 0, sk_bind_bigint(order->rank));

        sk_id_format(&order->id, id);
        if (!row->stored) {
            bind_line_arrays(order, &lines, arrays);
            added.failed |= order->line_count > 1 &&
                            (arrays[0].is_null || arrays[1].is_null || arrays[2].is_null);
            sk_copy_add(
                &added,
                SK_VALUES(sk_bind_string(id), sk_bind_int(sk_id_get_sale(&order->id)),
                          sk_bind_null_if(order->line_count > 1, sk_bind_int(order->lines[0].item)),
                          sk_bind_string(order->buyer), state, sk_bind_int(order->quantity),
                          sk_bind_int(order->attempt), sk_bind_bigint(order->amount),
                          sk_bind_time(order->created_at_ms), sk_bind_time(order->pay_by_ms),
                          paid_at, closed_at, sk_bind_bool(row->written_off), rank,
                          sk_bind_int(order->withdrawal_count), sk_bind_int(order->sequence),
                          arrays[0], arrays[1], arrays[2]));
            sk_rows_free(&lines);
        } else if (row->changed) {
            sk_rows_add(&changed, SK_VALUES(sk_bind_string(id), state, paid_at, closed_at,
                                            sk_bind_bool(row->written_off), rank));
        }
    }
    sk_db_write_rows(db, sk_sql_orders_update, &changed);
    if (added.len > 0 || added.failed) {
        sk_db_copy(db, sk_sql_orders_copy, &added);
    }
    sk_buf_free(&added);
    sk_list_free(&sorted);
}

static void
store_sales(const sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t items = {};
    sk_rows_t sales = {};
    sk_rows_t changes = {};

    for (size_t i = 0; i < working_set->sales.count; i++) {
        const sk_working_set_sale_t *sale = &working_set->sales.at[i];
        for (uint32_t index = 0; index < sale->items.count; index++) {
            const sk_working_set_item_t *item = &sale->items.at[index];
            if (item->stock_changed) {
                sk_rows_add(&items,
                            SK_VALUES(sk_bind_int(sale->number), sk_bind_int(index),
                                      sk_bind_int(item->stock), sk_bind_int(item->wanted_stock)));
            }
        }
        if (sale->barrier_advanced || sale->needs_rebuild) {
            sk_rows_add(&sales,
                        SK_VALUES(sk_bind_int(sale->number), sk_bind_int(sale->barrier_epoch),
                                  sk_bind_bool(sale->needs_rebuild)));
        }
        if (sale->log.len > 0 || sale->log.failed) {
            sk_log_row_add(&changes, sale->number, sale->event_count, &sale->log);
        }
    }
    sk_db_write_rows(db, sk_sql_items_update_stock, &items);
    sk_db_write_rows(db, sk_sql_sales_update_epochs, &sales);
    sk_db_write_rows(db, sk_sql_changes_append, &changes);
}

static void
store_expiries(sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t applied = {};
    sk_rows_t added = {};

    for (size_t i = 0; i < working_set->expiries.count; i++) {
        if (working_set->expiries.at[i].is_applied) {
            sk_rows_add(&applied, SK_VALUES(sk_bind_bigint(working_set->expiries.at[i].id)));
        }
    }
    sk_db_write_rows(db, sk_sql_expiries_delete, &applied);

    for (size_t i = 0; i < working_set->sales.count; i++) {
        const sk_working_set_sale_t *sale = &working_set->sales.at[i];
        int64_t due_at_ms = working_set->now_ms + sale->pay_within_ms + sale->grace_ms;
        if (sale->expiring.len > 0) {
            sk_rows_add(&added, SK_VALUES(sk_bind_int(sale->number), sk_bind_time(due_at_ms),
                                          sk_bind_time(due_at_ms + SWEEP_AFTER_MS),
                                          sk_bind_bytes(sk_buf_get_text(&sale->expiring))));
        }
    }
    PGresult *rows = sk_db_query_rows(db, sk_sql_expiries_insert, &added);
    for (int row = 0; row < PQntuples(rows); row++) {
        sk_working_set_find_sale(working_set, (uint32_t) sk_db_get_number(rows, row, "sale"))
            ->expiry = sk_db_get_number(rows, row, "id");
    }
    PQclear(rows);
    sk_rows_free(&added);
}

void
sk_working_set_store(sk_working_set_t *working_set, sk_db_t *db)
{
    sk_working_set_store_restocks(working_set, db);
    store_orders(working_set, db);
    sk_working_set_store_amendments(working_set, db);
    sk_working_set_store_payments(working_set, db);
    sk_working_set_allocate(working_set, db);
    store_sales(working_set, db);
    store_expiries(working_set, db);
}
