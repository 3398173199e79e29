/* Reads sales, and logs an operator's changes to them. */
#include "worker/postgres/sales.h"

#include <sys/param.h>

#include "core/protocol/change.h"
#include "generated/sql.h"
#include "worker/runtime/log.h"
#include "worker/postgres/orders.h"
#include "worker/postgres/schema.h"

constexpr int64_t SLOTS_MAX = 4'000'000'000;

int64_t
sk_count_free_slots(uint32_t gate, int64_t stock, int64_t live_units)
{
    int64_t capacity = gate == 0 ? SLOTS_MAX : MIN(gate * stock, SLOTS_MAX);

    return MAX(capacity - live_units, 0);
}

/* Returns the length, which is zero for NULL. */
static size_t
copy_bytes(const PGresult *rows, const char *column, unsigned char *out, size_t size)
{
    sk_text_t bytes = sk_db_get_text(rows, 0, column);
    size_t len = MIN(bytes.len, size);

    if (len > 0) {
        memcpy(out, bytes.data, len);
    }
    return len;
}

static void
read_draw(const PGresult *rows, sk_draw_t *draw)
{
    draw->at_ms = sk_db_get_number(rows, 0, "draw_at");
    draw->is_external = (uint32_t) sk_db_get_number(rows, 0, "is_external");
    draw->randomness_len =
        (uint32_t) copy_bytes(rows, "randomness", draw->randomness, SK_RANDOMNESS_MAX);
    copy_bytes(rows, "commitment", draw->commitment, SK_DIGEST_SIZE);
    if (copy_bytes(rows, "entries_digest", draw->entries_digest, SK_DIGEST_SIZE) > 0) {
        draw->stage = SK_DRAW_CLOSED;
    }
    if (copy_bytes(rows, "seed", draw->seed, SK_DIGEST_SIZE) > 0) {
        draw->stage = SK_DRAW_DRAWN;
    }
}

/* Replaces each item's units left by its gate slots, and reads its other counters. */
static void
read_ranked_counters(const PGresult *rows, sk_stored_sale_t *sale)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        sk_item_counters_t *item = &sale->counters.items[row];
        item->free = sale->counters.left[row];
        item->waiting = (uint32_t) sk_db_get_number(rows, row, "waiting");
        item->lost = (uint32_t) sk_db_get_number(rows, row, "lost");
        sale->counters.left[row] =
            (uint32_t) sk_count_free_slots(sale->record.gate, sale->record.items[row].stock,
                                           sk_db_get_number(rows, row, "live_units"));
    }
}

static void
read_sale_rows(const PGresult *rows, sk_stored_sale_t *sale)
{
    sk_sale_t *record = &sale->record;

    sale->last_change = sk_db_get_number(rows, 0, "last_change");
    sale->event_count = sk_db_get_number(rows, 0, "last_event");
    record->epoch = (uint32_t) sk_db_get_number(rows, 0, "epoch");
    sk_db_copy_string(rows, 0, "name", record->name, sizeof(record->name));
    sk_db_copy_string(rows, 0, "title", record->title, sizeof(record->title));
    sk_db_copy_string(rows, 0, "currency", record->currency, sizeof(record->currency));
    sk_db_copy_string(rows, 0, "pay_url", record->pay_url, sizeof(record->pay_url));
    record->hidden = (uint32_t) sk_db_get_number(rows, 0, "hidden");
    record->starts_at_ms = sk_db_get_number(rows, 0, "starts_at");
    record->ends_at_ms = sk_db_get_number(rows, 0, "ends_at");
    record->paused = sk_db_get_number(rows, 0, "paused");
    record->ended = sk_db_get_number(rows, 0, "ended");
    record->max_quantity = (uint32_t) sk_db_get_number(rows, 0, "max_quantity");
    record->max_lines = (uint32_t) sk_db_get_number(rows, 0, "max_lines");
    record->max_units = (uint32_t) sk_db_get_number(rows, 0, "max_units");
    record->max_attempts = (uint32_t) sk_db_get_number(rows, 0, "max_attempts");
    record->gate = (uint32_t) sk_db_get_number(rows, 0, "gate");
    record->token_ttl_ms = (uint32_t) sk_db_get_number(rows, 0, "token_ttl_ms");
    sk_db_copy_string(rows, 0, "eligible", record->eligible, sizeof(record->eligible));
    sk_db_copy_string(rows, 0, "early_access", record->early_access, sizeof(record->early_access));
    record->early_starts_at_ms = sk_db_get_number(rows, 0, "early_starts_at");
    record->allocation = (sk_allocation_e) sk_db_get_number(rows, 0, "allocation");
    read_draw(rows, &record->draw);

    int name_column = sk_db_find_column(rows, "item_name");
    int price_column = sk_db_find_column(rows, "price");
    int stock_column = sk_db_find_column(rows, "stock");
    int limit_column = sk_db_find_column(rows, "order_limit");
    int group_column = sk_db_find_column(rows, "group_name");
    int left_column = sk_db_find_column(rows, "left_count");
    int paid_column = sk_db_find_column(rows, "paid");
    record->item_count = (uint32_t) PQntuples(rows);
    for (int row = 0; row < PQntuples(rows); row++) {
        sk_item_t *item = &record->items[row];
        sk_db_copy_string(rows, row, name_column, item->name, sizeof(item->name));
        sk_db_copy_string(rows, row, group_column, item->group, sizeof(item->group));
        item->limit = (uint32_t) sk_db_get_number(rows, row, limit_column);
        item->price = sk_db_get_number(rows, row, price_column);
        item->stock = (uint32_t) sk_db_get_number(rows, row, stock_column);
        sale->counters.left[row] = (uint32_t) sk_db_get_number(rows, row, left_column);
        sale->counters.items[row].paid = (uint32_t) sk_db_get_number(rows, row, paid_column);
        sale->counters.paid += sale->counters.items[row].paid;
    }
    if (sk_sale_is_ranked(record)) {
        read_ranked_counters(rows, sale);
    }
}

bool
sk_sale_load(sk_db_t *db, uint32_t number, sk_stored_sale_t *sale)
{
    PGresult *rows = sk_db_query(db, sk_sql_sales_load, SK_VALUES(sk_bind_int(number)));
    bool found = PQntuples(rows) > 0;

    *sale = (sk_stored_sale_t){.record.number = number};
    if (found) {
        read_sale_rows(rows, sale);
    } else if (rows != nullptr) {
        sk_fail("sale number %u does not exist, or has no item", number);
        sk_db_abort(db, sk_get_error());
    }
    PQclear(rows);
    return found;
}

bool
sk_sale_lock(sk_db_t *db, uint32_t number, sk_stored_sale_t *sale)
{
    sk_rows_t numbers = {};

    sk_rows_add(&numbers, SK_VALUES(sk_bind_int(number)));
    sk_db_write_rows(db, sk_sql_logs_lock, &numbers);
    return sk_format_activate(db) && sk_sale_load(db, number, sale);
}

void
sk_log_row_add(sk_rows_t *rows, uint32_t sale, uint32_t event_count, const sk_buf_t *payload)
{
    /* A payload whose allocation failed is bound as NULL, which violates NOT NULL. */
    sk_rows_add(
        rows, SK_VALUES(sk_bind_int(sale), sk_bind_int(event_count),
                        sk_bind_null_if(payload->failed, sk_bind_bytes(sk_buf_get_text(payload)))));
}

static bool
append_to_log(sk_db_t *db, uint32_t sale, sk_buf_t *payload)
{
    sk_rows_t rows = {};

    sk_log_row_add(&rows, sale, 0, payload);
    sk_buf_free(payload);
    return sk_db_write_rows(db, sk_sql_changes_append, &rows);
}

bool
sk_sale_log_settings(sk_db_t *db, const sk_stored_sale_t *before)
{
    uint32_t number = before->record.number;
    sk_stored_sale_t after;
    sk_buf_t payload = {};

    if (!sk_sale_load(db, number, &after)) {
        return false;
    }
    for (uint32_t i = 0; i < after.record.item_count; i++) {
        const sk_item_counters_t *item = &after.counters.items[i];
        int64_t added = (int64_t) after.counters.left[i] - before->counters.left[i];
        if (after.record.items[i].stock < before->record.items[i].stock) {
            sk_db_abort(db, "stock can be lowered only through wanted_stock and a rebuild");
        }
        if (added != 0) {
            sk_change_append(&payload, &(sk_change_t){SK_CHANGE_COUNT, .item = i, .left = added});
        }
        if (item->free != before->counters.items[i].free) {
            sk_change_append(&payload,
                             &(sk_change_t){SK_CHANGE_WAITING, .item = i, .free = item->free,
                                            .waiting = item->waiting, .lost = item->lost});
        }
    }
    sk_change_append_record(&payload, &after.record);
    return append_to_log(db, number, &payload) &&
           sk_db_execute(db, sk_sql_sales_revive, SK_VALUES(sk_bind_int(number)));
}

typedef struct {
    sk_db_t *db;
    uint32_t sale;
} extension_t;

static bool
log_extended_orders(void *context, const PGresult *page)
{
    const extension_t *extension = context;
    sk_buf_t payload = {};
    sk_order_reader_t reader = sk_order_reader_create(page);
    sk_order_t order;

    for (int row = 0; row < PQntuples(page); row++) {
        if (sk_order_read_row(&reader, row, &order)) {
            sk_change_append(&payload, &(sk_change_t){SK_CHANGE_ORDER, .order = &order});
        }
    }
    return append_to_log(extension->db, extension->sale, &payload);
}

bool
sk_sale_log_unpaid_orders(sk_db_t *db, uint32_t number)
{
    return sk_db_stream(db, sk_sql_orders_select_unpaid, SK_VALUES(sk_bind_int(number)),
                        log_extended_orders, &(extension_t){db, number});
}

bool
sk_sale_release_expiry(sk_db_t *db, uint32_t number)
{
    int64_t was_held = 0;

    if (!sk_db_query_number(db, sk_sql_expiries_release_hold, SK_VALUES(sk_bind_int(number)),
                            &was_held)) {
        return false;
    }
    return !was_held || sk_sale_log_unpaid_orders(db, number);
}
