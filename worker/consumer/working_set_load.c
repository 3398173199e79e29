/*
 * Reads the rows that the parts need. After a failure, later queries in the transaction return no
 * rows.
 */
#include "worker/consumer/working_set_load.h"

#include "generated/sql.h"
#include "worker/consumer/working_set_allocation.h"
#include "worker/consumer/working_set_payment_rows.h"
#include "worker/consumer/working_set_payments.h"
#include "worker/runtime/log.h"
#include "worker/postgres/orders.h"

/* Runs the query, and frees its parameters. */
static PGresult *
query_and_free(sk_db_t *db, const char *sql, sk_rows_t *keys)
{
    PGresult *rows = sk_db_query_rows(db, sql, keys);
    sk_rows_free(keys);
    return rows;
}

static void
add_id(sk_rows_t *ids, const sk_id_t *id)
{
    char text[SK_ID_TEXT_LEN + 1];

    sk_id_format(id, text);
    sk_rows_add(ids, SK_VALUES(sk_bind_string(text)));
}

static int64_t
get_number_or(const PGresult *rows, int row, int column, int64_t if_null)
{
    return PQgetisnull(rows, row, column) ? if_null : sk_db_get_number(rows, row, column);
}

static int
read_sale(sk_working_set_t *working_set, const PGresult *rows, int first_row)
{
    int row = first_row;
    sk_working_set_sale_t sale = {
        .number = (uint32_t) sk_db_get_number(rows, row, "sale"),
        .last_change = sk_db_get_number(rows, row, "last_change"),
        .epoch = (uint32_t) sk_db_get_number(rows, row, "epoch"),
        .barrier_epoch = (uint32_t) sk_db_get_number(rows, row, "barrier_epoch"),
        .max_units = (uint32_t) sk_db_get_number(rows, row, "max_units"),
        .pay_within_ms = sk_db_get_number(rows, row, "pay_within_ms"),
        .grace_ms = sk_db_get_number(rows, row, "grace_ms"),
        .expiry_held = sk_db_get_number(rows, row, "expiry_held"),
        .retired = sk_db_get_number(rows, row, "retired"),
        .is_ranked = sk_db_get_number(rows, row, "is_ranked"),
    };

    sk_db_copy_string(rows, row, "currency", sale.currency, sizeof(sale.currency));
    working_set->now_ms = sk_db_get_number(rows, row, "now");
    int sale_column = sk_db_find_column(rows, "sale");
    int stock_column = sk_db_find_column(rows, "stock");
    int wanted_stock_column = sk_db_find_column(rows, "wanted_stock");
    int allocated_column = sk_db_find_column(rows, "allocated");

    for (; row < PQntuples(rows) && sk_db_get_number(rows, row, sale_column) == sale.number;
         row++) {
        sk_working_set_item_t item = {
            .stock = sk_db_get_number(rows, row, stock_column),
            .wanted_stock = get_number_or(rows, row, wanted_stock_column, SK_NO_PENDING_STOCK),
            .allocated = sk_db_get_number(rows, row, allocated_column)};
        sk_list_add(&sale.items, &item);
    }
    sk_list_add(&working_set->sales, &sale);
    working_set->out_of_memory |= sale.items.memory.failed || working_set->sales.memory.failed;
    return row;
}

/* Two statements, so that the second sees everything that the previous lock holder committed. */
static void
load_sales(sk_working_set_t *working_set, sk_db_t *db, sk_rows_t *locks)
{
    PQclear(sk_db_query_rows(db, sk_sql_logs_lock, locks));

    PGresult *rows = sk_db_query_rows(db, sk_sql_sales_select_for_working_set, locks);
    for (int row = 0; row < PQntuples(rows);) {
        row = read_sale(working_set, rows, row);
    }
    PQclear(rows);
}

static void
require_lock(const sk_working_set_t *working_set, sk_rows_t *locks, uint32_t sale)
{
    if (sk_working_set_find_sale(working_set, sale) == nullptr) {
        sk_rows_add(locks, SK_VALUES(sk_bind_int(sale)));
    }
}

static void
insert_batches(sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t ids = {};

    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        if (part->kind == SK_PART_ORDERS) {
            sk_rows_add(&ids,
                        SK_VALUES(sk_bind_bytes(sk_id_get_bytes(sk_batch_get_id(&part->batch)))));
        }
    }
    PGresult *rows = query_and_free(db, sk_sql_batches_insert_new, &ids);
    for (int row = 0; row < PQntuples(rows); row++) {
        sk_working_set_batch_t batch = {};
        memcpy(batch.id.bytes, sk_db_get_text(rows, row, "id").data, sizeof(batch.id.bytes));
        sk_list_add(&working_set->batches, &batch);
    }
    sk_list_sort(&working_set->batches, sk_compare_ids);
    working_set->out_of_memory |= working_set->batches.memory.failed;
    PQclear(rows);
}

static void
load_expiries(sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t ids = {};

    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        if (part->kind == SK_PART_EXPIRE) {
            sk_rows_add(&ids, SK_VALUES(sk_bind_bigint(part->expire.expiry)));
        }
    }
    const PGresult *rows = working_set->expiry_rows =
        query_and_free(db, sk_sql_expiries_select_by_id, &ids);
    for (int row = 0; row < PQntuples(rows); row++) {
        sk_working_set_expiry_t expiry = {sk_db_get_number(rows, row, "id"),
                                          (uint32_t) sk_db_get_number(rows, row, "sale"),
                                          .orders = sk_db_get_text(rows, row, "orders")};
        const sk_working_set_sale_t *sale = sk_working_set_find_sale(working_set, expiry.sale);
        if (sale != nullptr && !sale->expiry_held) {
            sk_list_add(&working_set->expiries, &expiry);
        }
    }
    working_set->out_of_memory |= working_set->expiries.memory.failed;
}

static PGresult *
find_orders_by_id(const sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t ids = {};

    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        if (part->kind == SK_PART_PAYMENT && part->notification.has_order) {
            add_id(&ids, &part->notification.order);
        } else if (part->kind == SK_PART_CANCEL) {
            add_id(&ids, &part->cancel.order);
        } else if (part->kind == SK_PART_PAY_URL) {
            add_id(&ids, &part->pay_url.order);
        } else if (part->kind == SK_PART_RESTOCK) {
            add_id(&ids, &part->restock);
        } else if (part->kind == SK_PART_ORDERS && working_set->check_duplicates) {
            for (uint32_t i = 0; i < part->batch.count; i++) {
                add_id(&ids, &part->batch.entries[i].order.id);
            }
        }
    }
    for (size_t i = 0; i < working_set->payments.count; i++) {
        if (working_set->payments.at[i].state.payment.has_order) {
            add_id(&ids, &working_set->payments.at[i].state.payment.order);
        }
    }
    for (size_t i = 0; i < working_set->expiries.count; i++) {
        sk_text_t orders = working_set->expiries.at[i].orders;
        for (size_t at = 0; at + sizeof(sk_id_t) <= orders.len; at += sizeof(sk_id_t)) {
            add_id(&ids, (const sk_id_t *) &orders.data[at]);
        }
    }
    return query_and_free(db, sk_sql_orders_select_by_id, &ids);
}

/* The live orders of the batches' buyers, and of those whose order in `by_id` may be paid late. */
static PGresult *
find_orders_by_buyer(const sk_working_set_t *working_set, sk_db_t *db, const PGresult *by_id)
{
    sk_order_reader_t reader = sk_order_reader_create(by_id);
    sk_rows_t buyers = {};
    sk_order_t order;

    for (int row = 0; row < PQntuples(by_id); row++) {
        if (sk_order_read_row(&reader, row, &order) && order.state != SK_ORDER_PAID) {
            sk_rows_add(&buyers, SK_VALUES(sk_bind_int(sk_id_get_sale(&order.id)),
                                           sk_bind_string(order.buyer)));
        }
    }
    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        for (uint32_t i = 0; part->kind == SK_PART_ORDERS && i < part->batch.count; i++) {
            sk_rows_add(&buyers, SK_VALUES(sk_bind_int(sk_part_get_sale(part)),
                                           sk_bind_string(part->batch.entries[i].order.buyer)));
        }
    }
    return query_and_free(db, sk_sql_orders_select_by_buyer, &buyers);
}

/* Skips an order whose sale is not locked or lacks its item, which only manual SQL can produce. */
static void
read_orders(sk_working_set_t *working_set, const PGresult *rows)
{
    sk_order_reader_t reader = sk_order_reader_create(rows);
    sk_order_t order;

    for (int row = 0; row < PQntuples(rows); row++) {
        if (sk_order_read_row(&reader, row, &order) &&
            sk_working_set_find_order(working_set, &order.id) == nullptr) {
            const sk_working_set_sale_t *sale =
                sk_working_set_find_sale(working_set, sk_id_get_sale(&order.id));
            if (sale != nullptr && sk_working_set_has_items(sale, &order)) {
                sk_working_set_add_order(working_set, &order, true)->written_off =
                    sk_db_get_number(rows, row, reader.written_off);
            }
        }
    }
}

static void
load_orders(sk_working_set_t *working_set, sk_db_t *db)
{
    PGresult *by_id = find_orders_by_id(working_set, db);
    PGresult *by_buyer =
        working_set->check_duplicates ? find_orders_by_buyer(working_set, db, by_id) : nullptr;
    size_t capacity = (size_t) PQntuples(by_id) + (size_t) PQntuples(by_buyer);

    working_set->indexes_new_orders = working_set->check_duplicates;
    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        capacity += part->kind == SK_PART_ORDERS ? part->batch.count : 0;
        working_set->indexes_new_orders |=
            part->kind == SK_PART_PAYMENT || part->kind == SK_PART_CANCEL ||
            part->kind == SK_PART_PAY_URL || part->kind == SK_PART_RESTOCK;
    }
    working_set->out_of_memory |= !sk_list_reserve(&working_set->orders, capacity);
    if (!working_set->out_of_memory) {
        read_orders(working_set, by_id);
        read_orders(working_set, by_buyer);
    }
    PQclear(by_id);
    PQclear(by_buyer);
    sk_working_set_link_payments(working_set);
}

bool
sk_working_set_load(sk_working_set_t *working_set, sk_db_t *db, sk_rows_t *locks)
{
    load_sales(working_set, db, locks);
    sk_working_set_load_rankings(working_set, db);
    insert_batches(working_set, db);
    load_expiries(working_set, db);
    sk_working_set_load_payments(working_set, db);
    load_orders(working_set, db);
    if (db->failed || working_set->out_of_memory) {
        return sk_db_abort(db, "out of memory");
    }
    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        if (part->kind == SK_PART_PAYMENT &&
            sk_working_set_find_sale(working_set, sk_part_get_sale(part)) == nullptr) {
            require_lock(working_set, locks, 0);
        }
    }
    for (size_t i = 0; i < working_set->payments.count; i++) {
        require_lock(working_set, locks, working_set->payments.at[i].sale);
    }
    return true;
}
