#include "worker/operations/sale_change.h"

#include <inttypes.h>

#include "clients/net/clock.h"
#include "generated/sql.h"
#include "worker/consumer/transaction.h"
#include "worker/operations/sale_store.h"
#include "worker/postgres/sales.h"
#include "worker/postgres/schema.h"
#include "worker/recovery/rebuild.h"
#include "worker/redis/relay.h"

typedef struct sale_change_s sale_change_t;

struct sale_change_s {
    sk_operation_t *operation;
    uint32_t sale;

    /* Runs under the sale's lock. A failed statement needs no check: it fails the commit. */
    bool (*edit)(sale_change_t *change, sk_db_t *db);
    const sk_sale_input_t *input; /* for edit_settings */
    bool hold_expiry;             /* for edit_pause */
    bool awaits_build;            /* wait for any build in progress, even one not requested here */

    sk_sale_details_t before;
    sk_sale_config_t new_config; /* set by edit_settings */
    bool needs_rebuild;          /* may be set by `edit` */
};

static bool
fail_before_commit(sk_operation_t *operation)
{
    return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE, "nothing was changed: %s",
                             sk_get_error());
}

static bool
lock_and_edit(sale_change_t *change)
{
    sk_operation_t *operation = change->operation;
    sk_db_t *db = &operation->connections->db;
    sk_stored_sale_t locked;

    if (!sk_schema_check(db) || !sk_sale_lock(db, change->sale, &locked) ||
        !sk_sale_details_load(db, change->sale, &change->before)) {
        return fail_before_commit(operation);
    }
    if (!change->edit(change, db)) {
        return false;
    }
    if (change->needs_rebuild && change->before.is_retired &&
        !(sk_reserve_live_sales(operation, 1) &&
          sk_reserve_live_items(operation, change->before.config.record.item_count))) {
        return sk_operation_fail(operation, operation->error.code, "nothing was changed: %s",
                                 operation->error.message);
    }
    return (sk_sale_log_settings(db, &locked) &&
            (!sk_sale_is_ranked(&locked.record) || sk_transaction_allocate(db, change->sale)) &&
            (!change->needs_rebuild || sk_rebuild_request(db, change->sale, SK_ANY_EPOCH))) ||
           fail_before_commit(operation);
}

static bool
commit_change(sale_change_t *change)
{
    sk_db_t *db = &change->operation->connections->db;

    sk_db_begin(db, SK_DB_WRITE);
    if (!lock_and_edit(change)) {
        sk_db_rollback(db);
        return false;
    }
    return sk_db_commit(db) ||
           sk_operation_fail(change->operation, SK_ERROR_UNAVAILABLE,
                             "PostgreSQL did not confirm the change; it is safe to try again: %s",
                             sk_get_error());
}

/* A load in progress may have read the sale before the change, and accepts no relay yet. */
static bool
wait_until_loaded(sk_operation_t *operation, uint32_t sale)
{
    int64_t started_at_ms = sk_get_monotonic_ms();
    int64_t is_loading = 0;

    while (sk_db_query_number(&operation->connections->db, sk_sql_sales_is_loading,
                              SK_VALUES(sk_bind_int(sale)), &is_loading)) {
        if (!is_loading) {
            return true;
        }
        if (!sk_operation_wait_to_retry(operation, started_at_ms,
                                        "the sale is being loaded into Redis")) {
            return sk_fail("still being loaded into Redis after %" PRId64 " ms",
                           operation->wait_ms);
        }
    }
    return false;
}

/* Only polls: running the build's steps needs RabbitMQ, which sk_resume_sale does not require. */
static bool
wait_until_built(sk_operation_t *operation, uint32_t sale)
{
    int64_t started_at_ms = sk_get_monotonic_ms();
    sk_sale_details_t details;

    while (sk_sale_details_load(&operation->connections->db, sale, &details)) {
        if (details.is_built || details.is_retired) {
            return true;
        }
        if (!sk_operation_wait_to_retry(operation, started_at_ms,
                                        "the sale is being built in Redis")) {
            return sk_fail("not built within %" PRId64 " ms", operation->wait_ms);
        }
    }
    return false;
}

static bool
propagate_change(const sale_change_t *change)
{
    sk_operation_t *operation = change->operation;

    if (!wait_until_loaded(operation, change->sale) ||
        !sk_relay_catch_up(operation->connections, change->sale)) {
        return sk_operation_fail(operation, SK_ERROR_PENDING,
                                 "the change is saved in PostgreSQL, but has not reached Redis or "
                                 "nginx; a worker will relay it: %s",
                                 sk_get_error());
    }
    if (change->needs_rebuild) {
        sk_operation_report_progress(
            operation, SK_PROGRESS_STAGE,
            "rebuilding %s in Redis; its buyers get 503 for about five seconds",
            change->before.config.record.name);
        if (!sk_finish_builds(operation, &change->sale, 1)) {
            return sk_operation_fail(operation, SK_ERROR_PENDING,
                                     "the rebuild is not finished, and the sale may not sell until "
                                     "a running `seckill worker` finishes it: %s",
                                     sk_get_error());
        }
    }
    return !change->awaits_build || wait_until_built(operation, change->sale) ||
           sk_operation_fail(operation, SK_ERROR_PENDING,
                             "the change is saved, but the sale may not sell until a running "
                             "`seckill worker` finishes building it: %s",
                             sk_get_error());
}

static bool
apply_change(sale_change_t *change, sk_sale_details_t *result)
{
    sk_db_t *db = &change->operation->connections->db;
    int64_t saved_timeout_ms = db->timeout_ms; /* `edit` may raise it */

    bool succeeded = commit_change(change) && propagate_change(change) &&
                     sk_load_changed_sales(change->operation, &change->sale, 1, result);
    db->timeout_ms = saved_timeout_ms;
    return succeeded;
}

static bool
reject_ended_sale(const sale_change_t *change)
{
    return sk_operation_fail(change->operation, SK_ERROR_CONFLICT,
                             "%s was ended permanently; create a new sale",
                             change->before.config.record.name);
}

static bool
has_removals(const sk_sale_config_t *config)
{
    return memchr(config->should_remove, true, sizeof(config->should_remove)) != nullptr;
}

/* Orders in flight were checked against the old limit, and a 202 must stay valid. */
static bool
check_max_units(const sale_change_t *change)
{
    const sk_sale_t *sale = &change->before.config.record;
    uint32_t max_units = change->new_config.record.max_units;
    sk_held_units_t held = sk_sum_held_units(change->before.held, sale->item_count);
    int64_t start_ms = sk_sale_get_start_ms(sale, sale->early_access[0] != '\0');
    bool is_unused = start_ms > change->before.now_ms + SK_DEADLINE_MS &&
                     held.unpaid + held.paid == 0 &&
                     sk_sale_sum_waiting(sale, &change->before.counters) == 0;

    return max_units == sale->max_units || (sale->max_units != 0 && max_units > sale->max_units) ||
           is_unused ||
           sk_error_set(
               &change->operation->error, SK_ERROR_CONFLICT, "max_units",
               "once a sale has started, max_units cannot be lowered, or turned on or off");
}

/* Fails if an order names an item that `new_config` removes. */
static bool
check_removals(const sale_change_t *change, sk_db_t *db)
{
    const sk_sale_config_t *config = &change->new_config;
    const char *ordered_name = nullptr;

    if (!has_removals(config)) {
        return true;
    }
    db->timeout_ms = SK_TABLE_SCAN_TIMEOUT_MS;
    PGresult *rows =
        sk_db_query(db, sk_sql_items_select_ordered, SK_VALUES(sk_bind_int(change->sale)));
    for (int row = 0; row < PQntuples(rows); row++) {
        int64_t item = sk_db_get_number(rows, row, "item");
        ordered_name = config->should_remove[item] ? config->record.items[item].name : ordered_name;
    }
    PQclear(rows);
    return ordered_name == nullptr ||
           sk_operation_fail(change->operation, SK_ERROR_CONFLICT,
                             "\"%s\" has orders, so it cannot be removed; lower its stock instead",
                             ordered_name);
}

/* Runs after the stock has reached zero, when no order for the items can be in flight. */
static bool
edit_removals(sale_change_t *change, sk_db_t *db)
{
    sk_sale_config_t *config = &change->new_config;

    config->pay_within_ms = change->before.config.pay_within_ms;
    config->grace_ms = change->before.config.grace_ms;
    sk_sale_copy(&config->record, &change->before.config.record);
    memset(config->is_stock_given, 0, sizeof(config->is_stock_given));
    if (!check_removals(change, db)) {
        return false;
    }
    for (uint32_t i = 0; i < config->record.item_count; i++) {
        if (config->should_remove[i]) {
            config->record.items[i] = (sk_item_t){};
        }
    }
    return sk_store_sale_changes(db, config) || fail_before_commit(change->operation);
}

static bool
edit_settings(sale_change_t *change, sk_db_t *db)
{
    const sk_sale_t *old_record = &change->before.config.record;
    const sk_sale_t *new_record = &change->new_config.record;

    change->new_config = change->before.config;
    if (!sk_sale_config_update(&change->new_config, change->input, sk_get_realtime_ms(),
                               &change->operation->error)) {
        return false;
    }
    if (old_record->ended && sk_sale_input_get_value(change->input, "ends").data != nullptr) {
        return reject_ended_sale(change);
    }
    if (!check_max_units(change) || !check_removals(change, db) ||
        (new_record->item_count > old_record->item_count &&
         !sk_reserve_live_items(change->operation,
                                new_record->item_count - old_record->item_count))) {
        return false;
    }
    change->needs_rebuild = change->before.is_retired &&
                            (new_record->ends_at_ms != old_record->ends_at_ms ||
                             (new_record->ends_at_ms == 0 && !new_record->ended &&
                              sk_sale_sum_stock(new_record) > sk_sale_sum_stock(old_record)));
    for (uint32_t i = 0; i < old_record->item_count; i++) {
        const sk_item_t *item = &new_record->items[i];
        sk_held_units_t held = change->before.held[i];
        if (item->stock < held.unpaid + held.paid) {
            return sk_operation_fail(change->operation, SK_ERROR_CONFLICT,
                                     "nothing was changed: the stock of \"%s\" cannot go below the "
                                     "%" PRId64 " units that are held (%" PRId64 " unpaid, %" PRId64
                                     " paid); cancel orders first",
                                     item->name, held.unpaid + held.paid, held.unpaid, held.paid);
        }
        change->needs_rebuild |= item->stock < old_record->items[i].stock;
    }
    return sk_store_sale_changes(db, &change->new_config) || fail_before_commit(change->operation);
}

/* Orders that were in flight when the stock was lowered keep their units. */
static bool
check_lowered_stock(sk_operation_t *operation, const sk_sale_config_t *requested,
                    const sk_sale_t *actual)
{
    sk_buf_t differences = {};

    for (uint32_t i = 0; i < requested->record.item_count; i++) {
        const sk_item_t *item = &requested->record.items[i];
        if (requested->is_stock_given[i] && actual->items[i].stock > item->stock) {
            sk_buf_printf(&differences, "; the stock of \"%s\" is %u, not %u", item->name,
                          actual->items[i].stock, item->stock);
        }
    }
    bool is_as_requested = differences.len == 0 && !differences.failed;
    if (!is_as_requested) {
        sk_operation_fail(operation, SK_ERROR_PARTIAL_RESULT,
                          "buyers reserved units before the sale stopped%s",
                          differences.failed ? "" : differences.data);
    }
    sk_buf_free(&differences);
    return is_as_requested;
}

bool
sk_update_sale(sk_operation_t *operation, uint32_t sale, const sk_sale_input_t *input,
               sk_sale_details_t *result)
{
    sale_change_t change = {operation, sale, edit_settings, .input = input, .awaits_build = true};

    if (!apply_change(&change, result) ||
        (change.needs_rebuild &&
         !check_lowered_stock(operation, &change.new_config, &result->config.record))) {
        return false;
    }
    change.edit = edit_removals;
    change.needs_rebuild = false;
    return !has_removals(&change.new_config) || apply_change(&change, result);
}

static bool
edit_pause(sale_change_t *change, sk_db_t *db)
{
    sk_db_execute(db, sk_sql_sales_pause,
                  SK_VALUES(sk_bind_int(change->sale), sk_bind_bool(change->hold_expiry)));
    return true;
}

bool
sk_pause_sale(sk_operation_t *operation, uint32_t sale, bool hold_expiry, sk_sale_details_t *result)
{
    return apply_change(&(sale_change_t){operation, sale, edit_pause, .hold_expiry = hold_expiry},
                        result);
}

static bool
edit_resume(sale_change_t *change, sk_db_t *db)
{
    /* Resuming an ended sale is allowed only to release held expiry. */
    if (change->before.is_expiry_held) {
        db->timeout_ms = SK_TABLE_SCAN_TIMEOUT_MS;
    } else if (change->before.config.record.ended) {
        return reject_ended_sale(change);
    }
    if (!sk_sale_release_expiry(db, change->sale)) {
        return fail_before_commit(change->operation);
    }
    sk_db_execute(db, sk_sql_sales_resume, SK_VALUES(sk_bind_int(change->sale)));
    return true;
}

bool
sk_resume_sale(sk_operation_t *operation, uint32_t sale, sk_sale_details_t *result)
{
    return apply_change(&(sale_change_t){operation, sale, edit_resume, .awaits_build = true},
                        result);
}

static bool
edit_end(sale_change_t *change, sk_db_t *db)
{
    sk_db_execute(db, sk_sql_sales_end, SK_VALUES(sk_bind_int(change->sale)));
    return true;
}

bool
sk_end_sale(sk_operation_t *operation, uint32_t sale, sk_sale_details_t *result)
{
    return apply_change(&(sale_change_t){operation, sale, .edit = edit_end}, result);
}

static bool
edit_nothing(sale_change_t *, sk_db_t *)
{
    return true;
}

bool
sk_rebuild_sale(sk_operation_t *operation, uint32_t sale, sk_sale_details_t *result)
{
    return apply_change(&(sale_change_t){operation, sale, edit_nothing, .needs_rebuild = true},
                        result);
}
