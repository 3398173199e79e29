#include "worker/cli/sale_read_commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/base/time_format.h"
#include "core/model/money.h"
#include "worker/operations/sale_draw.h"
#include "worker/operations/sale_report.h"
#include "worker/operations/sale_status.h"

#define CLEAR_SCREEN "\x1b[H\x1b[2J"
constexpr int WATCH_INTERVAL_MS = 1000;

static void
print_hex(const char *label, const unsigned char *bytes, size_t len)
{
    printf("         %-15s", label);
    for (size_t i = 0; i < len; i++) {
        printf("%02x", bytes[i]);
    }
    putchar('\n');
}

static void
print_draw(const sk_draw_t *draw)
{
    static const char *const stages[] = {
        [SK_DRAW_OPEN] = "not drawn yet",
        [SK_DRAW_CLOSED] = "closed; it waits for `seckill sale draw`",
        [SK_DRAW_DRAWN] = "drawn",
    };
    char draw_at[SK_TIME_SIZE];

    sk_text_format_time(draw_at, draw->at_ms);
    printf("Draw     %s, %s\n", draw_at, stages[draw->stage]);
    print_hex("commitment", draw->commitment, SK_DIGEST_SIZE);
    if (draw->stage >= SK_DRAW_CLOSED) {
        print_hex("entries digest", draw->entries_digest, SK_DIGEST_SIZE);
    }
    if (draw->stage == SK_DRAW_DRAWN) {
        print_hex("seed", draw->seed, SK_DIGEST_SIZE);
    }
    if (draw->randomness_len > 0) {
        print_hex("randomness", draw->randomness, draw->randomness_len);
    }
}

/* Prints each setting that has a label, and then the summaries of the others. */
static void
print_settings(const sk_sale_details_t *details)
{
    const sk_sale_config_t *config = &details->config;
    const sk_sale_t *sale = &config->record;

    for (size_t i = 0; i < sk_setting_count; i++) {
        if (sk_sale_settings[i].label != nullptr) {
            char storage[sizeof(sale->pay_url)];
            sk_buf_t value = SK_BUF_ON(storage);
            sk_setting_format_value(&sk_sale_settings[i], config, &value);
            printf("%-8s %.*s\n", sk_sale_settings[i].label, (int) value.len, value.data);
            sk_buf_free(&value);
        }
    }
    if (sale->allocation == SK_ALLOCATION_DRAW) {
        print_draw(&sale->draw);
    }
    if (sale->eligible[0] != '\0') {
        printf("Eligible only buyers with %s\n", sale->eligible);
    }
    if (sale->early_access[0] != '\0') {
        char time[SK_TIME_SIZE];
        sk_text_format_time(time, sale->early_starts_at_ms);
        printf("Early    %s, for buyers with %s\n", time, sale->early_access);
    }
    printf("Limits   quantity %u, attempts %u\n", sale->max_quantity, sale->max_attempts);
    if (sale->gate == 0) {
        puts("Gate     off");
    } else if (sk_sale_is_ranked(sale)) {
        printf("Gate     %u slots a unit\n", sale->gate);
    } else {
        printf("Gate     %u tokens a unit, each for %s\n", sale->gate,
               sk_duration_format(sale->token_ttl_ms).text);
    }
    printf("Payment  within %s, with %s of grace%s\n",
           sk_duration_format(config->pay_within_ms).text,
           sk_duration_format(config->grace_ms).text,
           details->is_expiry_held ? "; EXPIRY IS HELD" : "");
}

static void
print_items(const sk_sale_details_t *details, const sk_counters_t *counters)
{
    const sk_sale_t *sale = &details->config.record;
    int decimals = sk_currency_get_decimals(sk_text_from_string(sale->currency));
    int name_width = sk_get_display_width("ITEM");

    for (uint32_t i = 0; i < sale->item_count; i++) {
        name_width = MAX(name_width, sk_get_display_width(sale->items[i].name));
    }
    printf("%-*s %10s %s %9s %9s %9s %9s %9s%s\n", name_width, "ITEM", "PRICE", sale->currency,
           "STOCK", "LEFT", "PENDING", "UNPAID", "PAID",
           sk_sale_is_ranked(sale) ? "   WAITING      LOST" : "");
    for (uint32_t i = 0; i < sale->item_count; i++) {
        const sk_item_t *item = &sale->items[i];
        if (sk_item_is_removed(item)) {
            continue;
        }
        sk_print_padded(item->name, name_width);
        printf(" %14s %9u %9u %9" PRId64 " %9" PRId64 " %9" PRId64,
               sk_money_format(item->price, decimals).text, item->stock,
               sk_sale_get_free_units(sale, counters, i),
               sk_count_pending_units(details, counters, i), details->held[i].unpaid,
               details->held[i].paid);
        if (sk_sale_is_ranked(sale)) {
            printf(" %9u %9u", details->counters.items[i].waiting, details->counters.items[i].lost);
        }
        if (item->limit != 0) {
            printf("  (limit %u)", item->limit);
        }
        if (item->group[0] != '\0') {
            printf("  (group %s)", item->group);
        }
        if (details->target_stock[i] != item->stock) {
            printf("  (going down to %" PRId64 ")", details->target_stock[i]);
        }
        putchar('\n');
    }
}

static void
print_status(const sk_sale_status_t *status)
{
    const sk_sale_details_t *details = &status->details;
    const sk_sale_t *sale = &details->config.record;
    int64_t worker_count = status->workers.worker_count;

    printf("Sale     %s\nTitle    %s\nState    %s\n", sale->name, sale->title,
           sk_sale_details_get_state(details, &status->counters));
    print_settings(details);
    putchar('\n');
    print_items(details, &status->counters);
    printf("\nRate     %" PRId64 " orders a second\n", status->orders_per_second);
    printf("Backlog  %" PRId64 " batches of this sale; the oldest message of any has waited %s\n",
           status->backlog_batch_count, sk_duration_format(status->workers.backlog_age_ms).text);
    printf("Workers  %" PRId64 "%s\n", worker_count,
           worker_count == 0 ? "; no order is stored until `seckill worker` runs" : "");
    if (status->unavailable_reason[0] != '\0') {
        printf("Trouble  not on sale: %s\n", status->unavailable_reason);
    }
}

static sk_exit_e
show_sale(sk_cli_t *cli, uint32_t sale)
{
    sk_sale_status_t status;

    if (!sk_get_sale_status(&cli->operation, sale, &status)) {
        return sk_cli_report_error(cli);
    }
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_sale_status_write_json(&json, &status);
        return sk_print_json(&json);
    }
    if (sk_cli_has_option(cli, SK_OPT_WATCH)) {
        char now[SK_TIME_SIZE];
        sk_text_format_time(now, status.details.now_ms);
        printf("%sAt       %s\n", isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", now);
    }
    print_status(&status);
    return SK_EXIT_OK;
}

sk_exit_e
sk_run_sale_show(sk_cli_t *cli)
{
    uint32_t sale;

    if (!sk_cli_connect_to_sale(cli, SK_REQUIRES_REDIS, cli->operand, &sale)) {
        return sk_cli_report_error(cli);
    }
    if (!sk_cli_has_option(cli, SK_OPT_WATCH)) {
        return show_sale(cli, sale);
    }
    /* Continues through an outage; only a failed write or a signal ends it. */
    while (show_sale(cli, sale) != SK_EXIT_SYSTEM && sk_flush_output() == SK_EXIT_OK) {
        sk_sleep_ms(WATCH_INTERVAL_MS);
    }
    return SK_EXIT_SYSTEM;
}

static bool
print_sale_json(void *context, const sk_sale_details_t *details)
{
    sk_json_t *json = context;

    sk_sale_details_write_json(json, details);
    return sk_print_buffer(json->out) == SK_EXIT_OK;
}

static sk_exit_e
print_sale_array(sk_cli_t *cli)
{
    sk_json_t json = sk_json_create_writer(&(sk_buf_t){});

    sk_json_begin_array(&json, nullptr);
    if (!sk_list_sales(&cli->operation, &(sk_sale_query_t){}, print_sale_json, &json)) {
        sk_buf_free(json.out);
        return sk_cli_report_error(cli);
    }
    sk_json_end_array(&json);
    return sk_print_json(&json);
}

static bool
print_sale_row(void *name_width, const sk_sale_details_t *details)
{
    const sk_sale_t *sale = &details->config.record;
    sk_held_units_t held = sk_sum_held_units(details->held, sale->item_count);
    char starts_at[SK_TIME_SIZE];

    sk_text_format_time(starts_at, sale->starts_at_ms);
    printf("%-*s  %-8s %9" PRIu64 " %9" PRIu64 " %9" PRId64 " %9" PRId64 "  %s  %s\n",
           *(const int *) name_width, sale->name,
           sk_sale_details_get_state(details, &details->counters), sk_sale_sum_stock(sale),
           sk_sale_sum_left(sale, &details->counters), held.unpaid, held.paid, starts_at,
           sale->title);
    return sk_flush_output() == SK_EXIT_OK;
}

static sk_exit_e
print_sale_table(sk_cli_t *cli)
{
    int64_t max_name_len = 0;

    if (!sk_get_max_sale_name_len(&cli->operation, &max_name_len)) {
        return sk_cli_report_error(cli);
    }
    if (max_name_len == 0) {
        sk_print_diagnostic("there are no sales yet; see `seckill sale create --help`");
        return SK_EXIT_OK;
    }
    int name_width = MAX((int) max_name_len, sk_get_display_width("SALE"));
    printf("%-*s  %-8s %9s %9s %9s %9s  %-24s  TITLE\n", name_width, "SALE", "STATE", "STOCK",
           "LEFT", "UNPAID", "PAID", "STARTS");
    return sk_list_sales(&cli->operation, &(sk_sale_query_t){}, print_sale_row, &name_width)
               ? SK_EXIT_OK
               : sk_cli_report_error(cli);
}

sk_exit_e
sk_run_sale_list(sk_cli_t *cli)
{
    if (!sk_cli_connect(cli, SK_REQUIRES_DATABASE)) {
        return sk_cli_report_error(cli);
    }
    return sk_cli_has_option(cli, SK_OPT_JSON) ? print_sale_array(cli) : print_sale_table(cli);
}

static bool
print_report_page(void *, sk_buf_t *buffer)
{
    return sk_print_buffer(buffer) == SK_EXIT_OK;
}

sk_exit_e
sk_run_sale_draw_report(sk_cli_t *cli)
{
    sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
    uint32_t sale;

    if (!sk_cli_connect_to_sale(cli, SK_REQUIRES_DATABASE, cli->operand, &sale) ||
        !sk_write_draw_report(&cli->operation, sale, &json, print_report_page, nullptr)) {
        sk_buf_free(json.out);
        return sk_cli_report_error(cli);
    }
    return sk_print_json(&json);
}

sk_exit_e
sk_run_sale_report(sk_cli_t *cli)
{
    sk_sale_report_t report;
    uint32_t sale = 0;

    if (!sk_cli_connect_to_sale(cli, SK_REQUIRES_DATABASE, cli->operand, &sale) ||
        !sk_get_sale_report(&cli->operation, sale, &report)) {
        return sk_cli_report_error(cli);
    }
    sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
    sk_sale_report_write_json(&json, &report);
    return sk_print_json(&json);
}
