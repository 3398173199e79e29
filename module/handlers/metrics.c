/* Writes the metrics, summed over all processes, in Prometheus's text format. */
#include "module/handlers/metrics.h"

#include <inttypes.h>

#include "module/admission/concurrency_limit.h"
#include "module/config/parse.h"
#include "module/http/response.h"
#include "module/sale_cache/sale_request.h"
#include "module/shared/zone.h"

constexpr int HEARTBEAT_TIMEOUT_MS = 1000;

static void
sum_counts(sk_counts_t *total)
{
    union {
        sk_counts_t counts;
        uint64_t numbers[sizeof(sk_counts_t) / sizeof(uint64_t)];
    } sum = {}, slot_counts;

    for (size_t slot = 0; slot < sk_zone->slot_count; slot++) {
        slot_counts.counts = sk_zone->slots[slot].counts;
        for (size_t i = 0; i < SK_COUNT(sum.numbers); i++) {
            sum.numbers[i] += slot_counts.numbers[i];
        }
    }
    *total = sum.counts;
}

static void
write_metadata(sk_buf_t *out, const char *name, const char *type, const char *help)
{
    sk_buf_printf(out, "# HELP seckill_%s %s\n# TYPE seckill_%s %s\n", name, help, name, type);
}

static void
write_gauge(sk_buf_t *out, const char *name, const char *help, double value)
{
    write_metadata(out, name, "gauge", help);
    sk_buf_printf(out, "seckill_%s %.15g\n", name, value);
}

/* `label` is empty, or one name and value. */
static void
write_histogram(sk_buf_t *out, const char *name, const char *label, const sk_histogram_t *histogram,
                const uint64_t *bounds, double unit)
{
    const char *comma = label[0] == '\0' ? "" : ",";
    const char *open = label[0] == '\0' ? "" : "{";
    const char *close = label[0] == '\0' ? "" : "}";
    uint64_t count = 0;

    for (size_t i = 0; i < SK_HISTOGRAM_BUCKETS; i++) {
        count += histogram->buckets[i];
        sk_buf_printf(out, "seckill_%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", name, label, comma,
                      (double) bounds[i] / unit, count);
    }
    count += histogram->buckets[SK_HISTOGRAM_BUCKETS];
    sk_buf_printf(out, "seckill_%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, label, comma,
                  count);
    sk_buf_printf(out, "seckill_%s_sum%s%s%s %.15g\n", name, open, label, close,
                  (double) histogram->sum / unit);
    sk_buf_printf(out, "seckill_%s_count%s%s%s %" PRIu64 "\n", name, open, label, close, count);
}

static void
write_requests(sk_buf_t *out, const sk_main_conf_t *conf)
{
    sk_counts_t counts;

    sum_counts(&counts);
    write_metadata(out, "requests_total", "counter", "Requests answered, by route and result.");
    for (size_t route = 0; route < conf->route_count; route++) {
        for (size_t outcome = 0; outcome < SK_OUTCOME_COUNT; outcome++) {
            if (counts.requests[route][outcome] > 0) {
                sk_buf_printf(out,
                              "seckill_requests_total{route=\"%s\",result=\"%s\"} %" PRIu64 "\n",
                              conf->routes[route].name, sk_outcomes[outcome].code,
                              counts.requests[route][outcome]);
            }
        }
    }
    write_metadata(out, "request_duration_seconds", "histogram",
                   "Time that a request waited for its body, the window and the back ends.");
    for (size_t route = 0; route < conf->route_count; route++) {
        char label[32];
        snprintf(label, sizeof(label), "route=\"%s\"", conf->routes[route].name);
        write_histogram(out, "request_duration_seconds", label, &counts.duration_us[route],
                        sk_duration_bounds_us, 1e6);
    }
    write_metadata(out, "batch_size", "histogram", "Orders in one reservation.");
    write_histogram(out, "batch_size", "", &counts.batch_size, sk_batch_size_bounds, 1);
    write_metadata(out, "dry_run_refusals_total", "counter",
                   "Refusals that a dry_run limit let pass.");
    sk_buf_printf(out, "seckill_dry_run_refusals_total %" PRIu64 "\n", counts.dry_run_refusals);
}

static void
write_node(sk_buf_t *out, const sk_request_t *request)
{
    const sk_main_conf_t *conf = ngx_http_get_module_main_conf(request->r, ngx_http_seckill_module);
    int64_t now_ms = sk_request_get_monotonic_ms(request);
    sk_window_usage_t usage = sk_window_get_usage(now_ms);
    bool is_broker_up = true;

    write_gauge(out, "window_size", "Purchases that may be in flight.", (double) conf->window_size);
    write_gauge(out, "window_in_flight", "Purchases in flight.", (double) usage.in_flight);
    write_gauge(out, "window_waiting", "Purchases queued for the window.", (double) usage.waiting);

    for (size_t i = 0; i < sk_zone->slot_count; i++) {
        const sk_slot_t *slot = &sk_zone->slots[i];
        if (slot == sk_slot || sk_slot_is_active_within(slot, now_ms, HEARTBEAT_TIMEOUT_MS)) {
            is_broker_up &= slot->is_broker_up;
        }
    }
    write_metadata(out, "link_up", "gauge", "Whether this nginx can use the server.");
    sk_buf_printf(out, "seckill_link_up{link=\"redis\"} %d\nseckill_link_up{link=\"amqp\"} %d\n",
                  sk_sale_cache_is_redis_up(now_ms), is_broker_up);
}

static void
write_item(sk_buf_t *out, const char *name, const sk_sale_t *sale, uint32_t item, uint32_t units)
{
    sk_buf_printf(out, "seckill_%s{sale=\"%s\",item=\"", name, sale->name);
    for (const char *c = sale->items[item].name; *c != '\0'; c++) {
        if (*c == '"' || *c == '\\') {
            sk_buf_add_string(out, "\\");
        }
        sk_buf_add(out, c, 1);
    }
    sk_buf_printf(out, "\"} %" PRIu32 "\n", units);
}

typedef enum {
    ITEM_STOCK,
    ITEM_LEFT,
    ITEM_WAITING,
    ITEM_LOST
} item_gauge_e;

static uint32_t
get_item_gauge(const sk_cached_sale_t *cached_sale, uint32_t item, item_gauge_e gauge)
{
    const uint32_t values[] = {
        [ITEM_STOCK] = cached_sale->sale.items[item].stock,
        [ITEM_LEFT] = sk_sale_get_free_units(&cached_sale->sale, &cached_sale->counters, item),
        [ITEM_WAITING] = cached_sale->counters.items[item].waiting,
        [ITEM_LOST] = cached_sale->counters.items[item].lost,
    };
    return values[gauge];
}

static void
write_item_gauge(sk_buf_t *out, const char *name, const char *help, item_gauge_e gauge)
{
    write_metadata(out, name, "gauge", help);
    for (size_t i = 0; i < sk_sale_cache.count; i++) {
        const sk_cached_sale_t *cached_sale = sk_sale_cache.sales[i];
        const sk_sale_t *sale = &cached_sale->sale;
        bool has_gauge =
            cached_sale->record.len > 0 && (gauge < ITEM_WAITING || sk_sale_is_ranked(sale));

        for (uint32_t item = 0; has_gauge && item < sale->item_count; item++) {
            if (sk_item_is_removed(&sale->items[item])) {
                continue;
            }
            write_item(out, name, sale, item, get_item_gauge(cached_sale, item, gauge));
        }
    }
}

static void
write_draws(sk_buf_t *out)
{
    write_metadata(out, "draw_stage", "gauge",
                   "0 while a draw is open, 1 once closed, 2 once drawn.");
    for (size_t i = 0; i < sk_sale_cache.count; i++) {
        const sk_sale_t *sale = &sk_sale_cache.sales[i]->sale;
        if (sale->allocation == SK_ALLOCATION_DRAW) {
            sk_buf_printf(out, "seckill_draw_stage{sale=\"%s\"} %u\n", sale->name,
                          sale->draw.stage);
        }
    }
}

static void
write_sales(sk_buf_t *out, int64_t now_ms)
{
    write_metadata(out, "sale_available", "gauge",
                   "Zero while the sale is unreachable or being rebuilt.");
    for (size_t i = 0; i < sk_sale_cache.count; i++) {
        const char *name = sk_sale_cache.sales[i]->sale.name;
        sk_cached_sale_t *cached_sale;
        sk_buf_printf(out, "seckill_sale_available{sale=\"%s\"} %d\n", name,
                      sk_sale_cache_find_by_name(sk_text_from_string(name), now_ms, &cached_sale) ==
                          SK_OK);
    }
    write_item_gauge(out, "stock_units", "Units in the sale.", ITEM_STOCK);
    write_item_gauge(out, "left_units", "Units that no order holds.", ITEM_LEFT);
    write_item_gauge(out, "waiting_orders", "Orders that wait for the item.", ITEM_WAITING);
    write_item_gauge(out, "lost_orders", "Orders for the item that were closed as lost.",
                     ITEM_LOST);
    write_draws(out);
}

static void
write_report(sk_buf_t *out, const sk_report_t *report, int64_t now_ms)
{
    write_gauge(out, "worker_report_age_seconds", "Time since a seckill worker last reported.",
                (double) ngx_max(now_ms - report->reported_at_ms, 0) / 1000);
    write_gauge(out, "backlog_messages", "Messages that wait in the sales' queues.",
                (double) report->backlog_messages);
    write_gauge(out, "backlog_age_seconds", "Age of the oldest message that is not applied.",
                (double) report->backlog_age_ms / 1000);
    write_gauge(out, "event_lag_seconds", "Age of the oldest shop event that is not published.",
                (double) report->event_lag_ms / 1000);
    write_gauge(out, "webhook_lag_seconds", "Age of the oldest undelivered webhook event.",
                (double) report->webhook_lag_ms / 1000);
    write_gauge(out, "parked_messages", "Messages that could not be read, and were set aside.",
                (double) report->parked_messages);
    write_gauge(out, "sales_with_data_loss", "Sales that are stopped because PostgreSQL lost data.",
                (double) report->sales_with_data_loss);
    write_gauge(out, "refunds_due", "Payments that are due a refund.",
                (double) report->refunds_due);
    write_gauge(out, "refunds_due_without_order",
                "Payments that are due a refund and name no order.",
                (double) report->refunds_due_without_order);
    write_gauge(out, "payments_unmatched", "Payments that belong to no stored order.",
                (double) report->payments_unmatched);
    write_gauge(out, "payments_disputed", "Payments with an open dispute.",
                (double) report->payments_disputed);
}

void
sk_handle_metrics(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    sk_buf_t out = {};

    write_requests(&out, ngx_http_get_module_main_conf(request->r, ngx_http_seckill_module));
    write_node(&out, request);
    write_sales(&out, sk_request_get_monotonic_ms(request));
    if (sk_sale_cache.header.has_report) {
        write_report(&out, &sk_sale_cache.header.report, sk_request_get_redis_time_ms(request));
    }
    sk_response_send_buffer(request, SK_OK, "text/plain; version=0.0.4; charset=utf-8", &out);
}

char *
sk_parse_metrics_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    return sk_conf_set_location_role(cf, conf, SK_ROLE_METRICS);
}
