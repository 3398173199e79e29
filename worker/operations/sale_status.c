#include "worker/operations/sale_status.h"

#include <stdio.h>
#include <sys/param.h>

#include "generated/sql.h"

constexpr int RATE_WINDOW_MS = 5000;

static void
read_redis_status(sk_connections_t *connections, sk_sale_status_t *status)
{
    const sk_sale_details_t *details = &status->details;
    sk_redis_snapshot_t snapshot;
    const char *reason;

    if (!sk_fetch_redis_snapshot(connections, &details->config.record, &snapshot)) {
        reason = sk_get_error();
    } else if (details->is_retired) {
        reason = "it is over, and has been deleted from Redis";
    } else if (!details->is_built) {
        reason = "it is being built in Redis";
    } else {
        reason = snapshot.unusable_reason != nullptr ? snapshot.unusable_reason : "";
    }
    snprintf(status->unavailable_reason, sizeof(status->unavailable_reason), "%s", reason);
    status->counters = snapshot.unusable_reason == nullptr ? snapshot.counters : details->counters;
    status->backlog_batch_count = snapshot.journal_batch_count;
}

/* Averages over RATE_WINDOW_MS, and rounds up so that any recent order shows. */
static bool
measure_order_rate(sk_db_t *db, const sk_sale_details_t *details, int64_t *orders_per_second)
{
    uint32_t sale = details->config.record.number;
    const unsigned char zeros[SK_ID_RANDOM_BYTES] = {};
    sk_id_t first_id = sk_id_create(sale, details->now_ms - RATE_WINDOW_MS, zeros);
    char first_id_text[SK_ID_TEXT_LEN + 1];
    int64_t order_count = 0;

    sk_id_format(&first_id, first_id_text);
    if (!sk_db_query_number(db, sk_sql_orders_select_recent,
                            SK_VALUES(sk_bind_int(sale), sk_bind_string(first_id_text)),
                            &order_count)) {
        return false;
    }
    *orders_per_second = (order_count * 1000 + RATE_WINDOW_MS - 1) / RATE_WINDOW_MS;
    return true;
}

bool
sk_get_sale_status(sk_operation_t *operation, uint32_t sale, sk_sale_status_t *status)
{
    sk_db_t *db = &operation->connections->db;

    if (!sk_sale_details_load(db, sale, &status->details)) {
        return sk_operation_fail_unavailable(operation);
    }
    read_redis_status(operation->connections, status);
    return (measure_order_rate(db, &status->details, &status->orders_per_second) &&
            sk_fetch_worker_summary(db, &status->workers)) ||
           sk_operation_fail_unavailable(operation);
}

int64_t
sk_count_pending_units(const sk_sale_details_t *details, const sk_counters_t *counters,
                       uint32_t item)
{
    /* Negative if a unit was released between the reads of PostgreSQL and Redis. */
    int64_t difference = (int64_t) details->counters.left[item] - counters->left[item];

    return MAX(difference, 0);
}

static void
write_items(sk_json_t *json, const sk_sale_details_t *details, const sk_counters_t *counters)
{
    const sk_sale_t *sale = &details->config.record;

    sk_json_begin_array(json, "items");
    for (uint32_t i = 0; i < sale->item_count; i++) {
        const sk_item_t *item = &sale->items[i];
        if (sk_item_is_removed(item)) {
            continue;
        }
        sk_json_begin_object(json, nullptr);
        sk_json_write_string(json, "item", item->name);
        sk_json_write_number(json, "price", item->price);
        sk_json_write_number(json, "stock", item->stock);
        sk_json_write_number(json, "left", sk_sale_get_free_units(sale, counters, i));
        sk_json_write_number(json, "pending", sk_count_pending_units(details, counters, i));
        sk_json_write_number(json, "unpaid", details->held[i].unpaid);
        sk_json_write_number(json, "paid", details->held[i].paid);
        sk_json_write_number(json, "waiting", details->counters.items[i].waiting);
        sk_json_write_number(json, "lost", details->counters.items[i].lost);
        sk_item_write_settings(json, item);
        if (details->target_stock[i] != item->stock) {
            sk_json_write_number(json, "wanted_stock", details->target_stock[i]);
        }
        sk_json_end_object(json);
    }
    sk_json_end_array(json);
}

static void
write_sale_members(sk_json_t *json, const sk_sale_details_t *details, const sk_counters_t *counters)
{
    const sk_sale_t *sale = &details->config.record;
    sk_held_units_t held = sk_sum_held_units(details->held, sale->item_count);
    int64_t waiting_count = 0;
    int64_t lost_count = 0;

    for (uint32_t i = 0; i < sale->item_count; i++) {
        waiting_count += details->counters.items[i].waiting;
        lost_count += details->counters.items[i].lost;
    }
    sk_json_write_string(json, "sale", sale->name);
    sk_json_write_string(json, "state", sk_sale_details_get_state(details, counters));
    sk_json_write_number(json, "stock", (int64_t) sk_sale_sum_stock(sale));
    sk_json_write_number(json, "left", (int64_t) sk_sale_sum_left(sale, counters));
    sk_json_write_number(json, "unpaid", held.unpaid);
    sk_json_write_number(json, "paid", held.paid);
    sk_json_write_number(json, "waiting", waiting_count);
    sk_json_write_number(json, "lost", lost_count);
    write_items(json, details, counters);
    sk_sale_settings_write_members(json, &details->config);
    if (sale->allocation == SK_ALLOCATION_DRAW) {
        sk_json_begin_object(json, "draw");
        sk_draw_write_members(json, &sale->draw);
        sk_json_end_object(json);
    } else {
        sk_json_write_string(json, "draw", nullptr);
    }
    sk_json_write_bool(json, "expiry_held", details->is_expiry_held);
    sk_json_write_number(json, "epoch", sale->epoch);
}

void
sk_sale_details_write_json(sk_json_t *json, const sk_sale_details_t *details)
{
    sk_json_begin_object(json, nullptr);
    write_sale_members(json, details, &details->counters);
    sk_json_end_object(json);
}

void
sk_sale_status_write_json(sk_json_t *json, const sk_sale_status_t *status)
{
    const char *reason = status->unavailable_reason;

    sk_json_begin_object(json, nullptr);
    write_sale_members(json, &status->details, &status->counters);
    sk_json_write_string(json, "trouble", reason[0] != '\0' ? reason : nullptr);
    sk_json_write_number(json, "orders_per_second", status->orders_per_second);
    sk_json_write_number(json, "workers", status->workers.worker_count);
    sk_json_write_number(json, "backlog_batches", status->backlog_batch_count);
    sk_json_write_number(json, "backlog_age_ms", status->workers.backlog_age_ms);
    sk_json_write_time(json, "now", status->details.now_ms);
    sk_json_end_object(json);
}
