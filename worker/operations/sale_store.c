#include "worker/operations/sale_store.h"

#include <inttypes.h>
#include <openssl/rand.h>

#include "clients/net/clock.h"
#include "generated/sql.h"
#include "worker/recovery/rebuild.h"

/* nginx refreshes its sale cache every 100 ms, and needs two refreshes to load a new sale. */
constexpr int NGINX_REFRESH_MS = 300;

/* Runs `sql` with the name and settings as one JSON object, whose keys are column names. */
static bool
write_settings(sk_db_t *db, const char *sql, const sk_sale_config_t *config, uint32_t *sale)
{
    sk_buf_t columns = {};
    sk_json_t json = sk_json_create_writer(&columns);
    int64_t number = 0;

    sk_json_begin_object(&json, nullptr);
    sk_json_write_string(&json, "name", config->record.name);
    sk_sale_settings_write_members(&json, config);
    sk_json_end_object(&json);
    sk_buf_add(&columns, "", 1);
    bool succeeded =
        columns.failed
            ? sk_db_abort(db, "out of memory")
            : sk_db_query_number(db, sql, SK_VALUES(sk_bind_string(columns.data)), &number);
    sk_buf_free(&columns);
    *sale = (uint32_t) number;
    return succeeded;
}

static bool
write_items(sk_db_t *db, const sk_sale_config_t *config, uint32_t sale)
{
    sk_rows_t rows = {};

    for (uint32_t i = 0; i < config->record.item_count; i++) {
        const sk_item_t *item = &config->record.items[i];
        sk_rows_add(
            &rows, SK_VALUES(sk_bind_int(sale), sk_bind_int(i),
                             sk_bind_null_if(sk_item_is_removed(item), sk_bind_string(item->name)),
                             sk_bind_bigint(item->price), sk_bind_int(item->stock),
                             sk_bind_bool(config->is_stock_given[i]),
                             sk_bind_null_if(item->limit == 0, sk_bind_int(item->limit)),
                             sk_bind_null_if(item->group[0] == '\0', sk_bind_string(item->group))));
    }
    return sk_db_write_rows(db, sk_sql_items_upsert, &rows);
}

static bool
write_allocation(sk_db_t *db, const sk_sale_t *record, uint32_t sale)
{
    unsigned char seed[SK_DIGEST_SIZE];

    if (!sk_sale_is_ranked(record)) {
        return true;
    }
    if (RAND_priv_bytes(seed, sizeof(seed)) != 1) {
        return sk_db_abort(db, "OpenSSL cannot generate the draw's seed");
    }
    sk_value_t seed_value = sk_bind_bytes((sk_text_t){(const char *) seed, sizeof(seed)});
    return sk_db_execute(
        db, sk_sql_allocations_insert,
        SK_VALUES(sk_bind_int(sale),
                  sk_bind_null_if(record->allocation != SK_ALLOCATION_DRAW, seed_value)));
}

bool
sk_store_new_sale(sk_db_t *db, const sk_sale_config_t *config, uint32_t *sale)
{
    return write_settings(db, sk_sql_sales_insert, config, sale) &&
           (*sale == 0 ||
            (write_items(db, config, *sale) && write_allocation(db, &config->record, *sale)));
}

bool
sk_store_sale_changes(sk_db_t *db, const sk_sale_config_t *config)
{
    uint32_t sale = 0;

    return write_settings(db, sk_sql_sales_update, config, &sale) && write_items(db, config, sale);
}

bool
sk_reserve_live_sales(sk_operation_t *operation, size_t count)
{
    sk_db_t *db = &operation->connections->db;
    int64_t live_count = 0;

    if (!sk_db_execute(db, sk_sql_sales_lock_creation, SK_NO_VALUES) ||
        !sk_db_query_number(db, sk_sql_sales_count_live, SK_NO_VALUES, &live_count)) {
        return sk_operation_fail_unavailable(operation);
    }
    return (size_t) live_count + count <= SK_SALES_MAX ||
           sk_operation_fail(operation, SK_ERROR_CONFLICT,
                             "%" PRId64 " sales are live, and the most is %d; one stops counting "
                             "once it has ended and the worker's --retain has passed",
                             live_count, SK_SALES_MAX);
}

bool
sk_reserve_live_items(sk_operation_t *operation, size_t count)
{
    sk_db_t *db = &operation->connections->db;
    int64_t live_count = 0;

    if (!sk_db_execute(db, sk_sql_sales_lock_creation, SK_NO_VALUES) ||
        !sk_db_query_number(db, sk_sql_items_count_live, SK_NO_VALUES, &live_count)) {
        return sk_operation_fail_unavailable(operation);
    }
    return (size_t) live_count + count <= SK_LIVE_ITEMS_MAX ||
           sk_operation_fail(operation, SK_ERROR_CONFLICT,
                             "the live sales have %" PRId64
                             " items, and %zu more would exceed the maximum of %d",
                             live_count, count, SK_LIVE_ITEMS_MAX);
}

typedef struct {
    const sk_operation_t *operation;
    int64_t started_at_ms;
} build_progress_t;

static bool
report_build_progress(void *context)
{
    const build_progress_t *progress = context;

    sk_operation_report_progress(progress->operation, SK_PROGRESS_STATUS,
                                 "still building in Redis, after %" PRId64 " s",
                                 (sk_get_monotonic_ms() - progress->started_at_ms) / 1000);
    return true;
}

bool
sk_finish_builds(sk_operation_t *operation, const uint32_t *sales, size_t count)
{
    sk_db_t *db = &operation->connections->db;
    sk_db_t saved = *db;
    build_progress_t progress = {operation, sk_get_monotonic_ms()};

    /* Every build step queries PostgreSQL, so this callback runs throughout the build. */
    db->on_wait = report_build_progress;
    db->context = &progress;
    bool is_finished = sk_rebuild_finish(operation->connections, sales, count, operation->wait_ms);
    db->on_wait = saved.on_wait;
    db->context = saved.context;
    return is_finished;
}

bool
sk_load_changed_sales(sk_operation_t *operation, const uint32_t *sales, size_t count,
                      sk_sale_details_t *results)
{
    sk_sleep_ms(NGINX_REFRESH_MS);
    for (size_t i = 0; i < count; i++) {
        if (!sk_sale_details_load(&operation->connections->db, sales[i], &results[i])) {
            return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE,
                                     "the change is in effect, but reading it back failed: %s",
                                     sk_get_error());
        }
    }
    return true;
}
