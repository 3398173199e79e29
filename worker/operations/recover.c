#include "worker/operations/recover.h"

#include <inttypes.h>

#include "generated/sql.h"
#include "worker/operations/sale_store.h"
#include "worker/postgres/sales.h"
#include "worker/recovery/rebuild.h"

typedef struct {
    bool exists;
    int64_t change_count;
    uint32_t sale; /* zero if no sale has the name now */
} data_loss_t;

typedef struct {
    sk_recovered_order_f *on_order;
    void *context;
} order_visitor_t;

static bool
load_data_loss(sk_db_t *db, const char *name, data_loss_t *loss)
{
    PGresult *row =
        sk_db_query(db, sk_sql_data_losses_select_by_name, SK_VALUES(sk_bind_string(name)));
    bool ok = row != nullptr;

    *loss = (data_loss_t){};
    if (PQntuples(row) > 0) {
        *loss = (data_loss_t){true, sk_db_get_number(row, 0, "change_count"),
                              (uint32_t) sk_db_get_number(row, 0, "number")};
    }
    PQclear(row);
    return ok;
}

static bool
require_data_loss(sk_operation_t *operation, const char *name, data_loss_t *loss)
{
    *loss = (data_loss_t){};
    if (sk_sale_name_is_valid(sk_text_from_string(name)) &&
        !load_data_loss(&operation->connections->db, name, loss)) {
        return sk_operation_fail_unavailable(operation);
    }
    return loss->exists || sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                             "no sale named \"%s\" is stopped for a data loss",
                                             sk_sanitize_string(name).text);
}

static bool
visit_orders(void *context, const PGresult *page)
{
    const order_visitor_t *visitor = context;
    sk_order_t order;

    for (int row = 0; row < PQntuples(page); row++) {
        if (!sk_order_decode(sk_db_get_text(page, row, "encoding"), &order)) {
            return sk_fail("cannot decode a row of recovered_orders: unknown format");
        }
        if (!visitor->on_order(visitor->context, &order,
                               sk_db_get_text(page, row, "stored_state").data)) {
            return sk_fail("the caller stopped the listing");
        }
    }
    return true;
}

static bool
stream_orders(sk_db_t *db, const char *name, order_visitor_t visitor)
{
    return sk_db_stream(db, sk_sql_data_losses_select_orders, SK_VALUES(sk_bind_string(name)),
                        visit_orders, &visitor);
}

bool
sk_list_recovered_orders(sk_operation_t *operation, const char *name,
                         sk_recovered_order_f *on_order, void *context)
{
    data_loss_t loss;

    return require_data_loss(operation, name, &loss) &&
           sk_operation_stream_query(operation, sk_sql_data_losses_select_orders,
                                     SK_VALUES(sk_bind_string(name)), visit_orders,
                                     &(order_visitor_t){on_order, context});
}

static bool
add_order_fault(void *report, const sk_order_t *order, const char *stored_state)
{
    char id[SK_ID_TEXT_LEN + 1];

    sk_id_format(&order->id, id);
    sk_audit_report_add_fault(report, "missing_order",
                              "order %s of buyer \"%s\" was %s in Redis, but is %s in PostgreSQL",
                              id, sk_sanitize_string(order->buyer).text,
                              sk_order_state_get_name(order->state),
                              stored_state == nullptr ? "missing" : stored_state);
    return true;
}

bool
sk_audit_data_loss(sk_db_t *db, sk_audit_report_t *report)
{
    const char *name = report->details.config.record.name;
    data_loss_t loss;

    if (!load_data_loss(db, name, &loss) || !loss.exists) {
        return !db->failed;
    }
    sk_audit_report_add_fault(report, "data_loss",
                              "PostgreSQL has lost %" PRId64 " changes that Redis had applied, so "
                              "the sale is stopped; see `seckill sale recover --help`",
                              loss.change_count);
    return stream_orders(db, name, (order_visitor_t){add_order_fault, report});
}

static bool
count_sold_units(void *context, const sk_order_t *order, const char *)
{
    int64_t *units = context;

    for (uint32_t i = 0; i < order->line_count; i++) {
        if (order->state == SK_ORDER_PAID || order->state == SK_ORDER_UNPAID) {
            units[order->lines[i].item] += order->lines[i].quantity;
        }
    }
    return true;
}

/* An order that PostgreSQL has as unpaid still holds its units, so it is marked as paid instead. */
static bool
write_off_units(sk_db_t *db, const char *name, uint32_t sale, int64_t *total)
{
    int64_t units[SK_ITEMS_MAX] = {};
    sk_rows_t rows = {};

    sk_db_execute(db, sk_sql_data_losses_mark_orders_paid, SK_VALUES(sk_bind_string(name)));
    if (!stream_orders(db, name, (order_visitor_t){count_sold_units, units})) {
        return false;
    }
    for (int item = 0; item < SK_ITEMS_MAX; item++) {
        if (units[item] > 0) {
            sk_rows_add(&rows, SK_VALUES(sk_bind_int(sale), sk_bind_int(item),
                                         sk_bind_bigint(units[item])));
            *total += units[item];
        }
    }
    return sk_db_write_rows(db, sk_sql_data_losses_write_off, &rows);
}

bool
sk_recover_sale(sk_operation_t *operation, const char *name, bool write_off,
                int64_t *written_off_count)
{
    sk_db_t *db = &operation->connections->db;
    int64_t saved_timeout_ms = db->timeout_ms;
    sk_stored_sale_t locked;
    data_loss_t loss;

    *written_off_count = 0;
    if (!require_data_loss(operation, name, &loss)) {
        return false;
    }
    /* If a concurrent command has decided first, its orders are gone, and nothing is written off.
     */
    db->timeout_ms = SK_TABLE_SCAN_TIMEOUT_MS;
    bool ok = sk_db_begin(db, SK_DB_WRITE) &&
              (loss.sale == 0 ||
               (sk_sale_lock(db, loss.sale, &locked) &&
                (!write_off || write_off_units(db, name, loss.sale, written_off_count)) &&
                sk_rebuild_request(db, loss.sale, SK_ANY_EPOCH))) &&
              sk_db_execute(db, sk_sql_data_losses_delete, SK_VALUES(sk_bind_string(name)));
    ok = sk_db_commit(db) && ok;
    db->timeout_ms = saved_timeout_ms;
    if (!ok) {
        return sk_operation_fail_unavailable(operation);
    }
    return loss.sale == 0 || sk_finish_builds(operation, &loss.sale, 1) ||
           sk_operation_fail(operation, SK_ERROR_PENDING,
                             "the decision is saved, and the sale sells again once a running "
                             "`seckill worker` has rebuilt it: %s",
                             sk_get_error());
}
