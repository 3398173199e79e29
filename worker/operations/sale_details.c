#include "worker/operations/sale_details.h"

#include "generated/sql.h"
#include "worker/postgres/sales.h"

bool
sk_find_sale(sk_operation_t *operation, const char *name, uint32_t *sale)
{
    int64_t number = 0;

    if (sk_sale_name_is_valid(sk_text_from_string(name)) &&
        !sk_db_query_number(&operation->connections->db, sk_sql_sales_select_number,
                            SK_VALUES(sk_bind_string(name)), &number)) {
        return sk_operation_fail_unavailable(operation);
    }
    *sale = (uint32_t) number;
    return number != 0 || sk_operation_fail(operation, SK_ERROR_NOT_FOUND,
                                            "there is no sale \"%s\"; see `seckill sale list`",
                                            sk_sanitize_string(name).text);
}

static bool
load_in_transaction(sk_db_t *db, uint32_t sale, sk_sale_details_t *details)
{
    sk_stored_sale_t stored;

    if (!sk_sale_load(db, sale, &stored)) {
        return false;
    }
    PGresult *rows = sk_db_query(db, sk_sql_sales_select_details, SK_VALUES(sk_bind_int(sale)));
    if (rows == nullptr) {
        return false;
    }
    /* Only the elements for the sale's items are written, so the rest costs no memory. */
    size_t item_count = stored.record.item_count;
    memset(&details->config, 0, offsetof(sk_sale_config_t, record));
    sk_sale_copy(&details->config.record, &stored.record);
    details->counters.paid = stored.counters.paid;
    memcpy(details->counters.left, stored.counters.left, item_count * sizeof(uint32_t));
    memcpy(details->counters.items, stored.counters.items, item_count * sizeof(sk_item_counters_t));
    details->last_change = stored.last_change;
    details->is_expiry_held = sk_db_get_number(rows, 0, "is_expiry_held");
    details->is_built = sk_db_get_number(rows, 0, "is_built");
    details->is_retired = sk_db_get_number(rows, 0, "is_retired");
    details->now_ms = sk_db_get_number(rows, 0, "now");
    sk_sale_settings_read_columns(rows, &details->config);
    for (int item = 0; item < PQntuples(rows) && item < SK_ITEMS_MAX; item++) {
        details->held[item].unpaid = sk_db_get_number(rows, item, "unpaid");
        details->held[item].paid = sk_db_get_number(rows, item, "paid");
        details->target_stock[item] = sk_db_get_number(rows, item, "target_stock");
        details->drawn_stock[item] = sk_db_get_number(rows, item, "drawn_stock");
    }
    PQclear(rows);
    return true;
}

bool
sk_sale_details_load(sk_db_t *db, uint32_t sale, sk_sale_details_t *details)
{
    if (db->in_transaction) {
        return load_in_transaction(db, sale, details);
    }
    bool is_loaded = sk_db_begin(db, SK_DB_SNAPSHOT) && load_in_transaction(db, sale, details);
    return sk_db_commit(db) && is_loaded;
}

const char *
sk_sale_details_get_state(const sk_sale_details_t *details, const sk_counters_t *counters)
{
    sk_sale_state_e state = sk_sale_get_state(&details->config.record, counters, details->now_ms);

    /* "paused" and "ended" take precedence, since the sale will not sell once it is built. */
    bool is_building = !details->is_built && !details->is_retired && state != SK_SALE_PAUSED &&
                       state != SK_SALE_ENDED;
    return is_building ? "building" : sk_sale_state_get_name(state);
}

sk_held_units_t
sk_sum_held_units(const sk_held_units_t held[SK_ITEMS_MAX], uint32_t item_count)
{
    sk_held_units_t total = {};

    for (uint32_t i = 0; i < item_count; i++) {
        total.unpaid += held[i].unpaid;
        total.paid += held[i].paid;
    }
    return total;
}

typedef struct {
    sk_operation_t *operation;
    sk_sale_f *on_sale;
    void *context;
} sale_stream_t;

static bool
emit_sales(void *context, const PGresult *page)
{
    const sale_stream_t *stream = context;
    sk_sale_details_t details;

    for (int row = 0; row < PQntuples(page); row++) {
        uint32_t sale = (uint32_t) sk_db_get_number(page, row, "number");
        if (!sk_sale_details_load(&stream->operation->connections->db, sale, &details)) {
            return false;
        }
        if (!stream->on_sale(stream->context, &details)) {
            return sk_operation_abort(stream->operation);
        }
    }
    return true;
}

bool
sk_list_sales(sk_operation_t *operation, const sk_sale_query_t *query, sk_sale_f *on_sale,
              void *context)
{
    return sk_operation_stream_query(
        operation, sk_sql_sales_select_numbers,
        SK_VALUES(sk_bind_int(query->after_sale), sk_bind_limit(query->limit)), emit_sales,
        &(sale_stream_t){operation, on_sale, context});
}

bool
sk_get_max_sale_name_len(sk_operation_t *operation, int64_t *len)
{
    return sk_db_query_number(&operation->connections->db, sk_sql_sales_select_max_name_length,
                              SK_NO_VALUES, len) ||
           sk_operation_fail_unavailable(operation);
}
