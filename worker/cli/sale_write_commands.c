#include "worker/cli/sale_write_commands.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "worker/cli/sale_flags.h"
#include "worker/operations/sale_change.h"
#include "worker/operations/sale_create.h"
#include "worker/operations/sale_draw.h"
#include "worker/operations/sale_import_csv.h"
#include "worker/operations/sale_status.h"

constexpr size_t IMPORT_MAX_BYTES = (size_t) 32 * 1024 * 1024;

/* `action` is what the command did, such as "Paused". */
static void
print_sale_summary(const char *action, const sk_sale_details_t *details)
{
    const sk_sale_t *sale = &details->config.record;

    printf("%s %s: %s", action, sale->name, sk_sale_details_get_state(details, &details->counters));
    if (sale->starts_at_ms > details->now_ms) {
        char starts_at[SK_TIME_SIZE];
        sk_text_format_time(starts_at, sale->starts_at_ms);
        printf(", starts at %s", starts_at);
    }
    printf("%s, %" PRIu64 " of %" PRIu64 " units left.\n",
           details->is_expiry_held ? ", expiry held" : "",
           sk_sale_sum_left(sale, &details->counters), sk_sale_sum_stock(sale));
}

/* Prints the result, the error or both, of an operation on one sale that returned `succeeded`. */
static sk_exit_e
report_sale(const sk_cli_t *cli, bool succeeded, const char *action,
            const sk_sale_details_t *result)
{
    sk_exit_e exit_code = SK_EXIT_OK;

    if (!sk_cli_has_result(cli, succeeded)) {
        return sk_cli_report_error(cli);
    }
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_sale_details_write_json(&json, result);
        exit_code = sk_print_json(&json);
    } else {
        print_sale_summary(action, result);
    }
    return succeeded ? exit_code : sk_cli_report_error(cli);
}

sk_exit_e
sk_run_sale_create(sk_cli_t *cli)
{
    sk_error_t *error = &cli->operation.error;
    sk_sale_input_t input;
    sk_sale_config_t config;
    sk_sale_details_t result;
    sk_create_request_t request = {&config, 1, .now_ms = sk_get_realtime_ms()};

    bool succeeded = sk_read_sale_flags(cli->args, &input, error) &&
                     sk_sale_config_create(&config, sk_text_from_string(cli->operand), &input,
                                           request.now_ms, error) &&
                     sk_cli_connect(cli, SK_REQUIRES_ALL) &&
                     sk_create_sales(&cli->operation, &request, &result);
    return report_sale(cli, succeeded, "Created", &result);
}

/* Reads `path`, or standard input for "-". Reports failure through sk_fail. */
static bool
read_import_file(const char *path, sk_buf_t *content)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");

    if (file == nullptr) {
        return sk_fail("%s", strerror(errno));
    }
    while (content->len <= IMPORT_MAX_BYTES && !feof(file) && !ferror(file) &&
           sk_buf_reserve(content, BUFSIZ)) {
        content->len += fread(content->data + content->len, 1, BUFSIZ, file);
    }
    bool is_read = (!ferror(file) && !content->failed) || sk_fail("%s", strerror(errno));
    fclose(file);
    return is_read && (content->len <= IMPORT_MAX_BYTES ||
                       sk_fail("it is larger than %zu MB", IMPORT_MAX_BYTES >> 20));
}

static bool
is_json_file(const char *path, sk_text_t content)
{
    const char *extension = strrchr(path, '.');
    sk_text_t text = sk_text_trim(content);

    return (extension != nullptr && strcmp(extension, ".json") == 0) ||
           sk_text_skip_prefix(&text, "[") || sk_text_skip_prefix(&text, "{");
}

static bool
parse_import_file(sk_cli_t *cli, int64_t now_ms, sk_sale_configs_t *configs)
{
    sk_operation_t *operation = &cli->operation;
    sk_display_text_t path = sk_sanitize_string(cli->operand);
    sk_buf_t content = {};
    sk_error_t error;

    bool succeeded = (read_import_file(cli->operand, &content) ||
                      sk_operation_fail(operation, SK_ERROR_INVALID_INPUT, "cannot read %s: %s",
                                        path.text, sk_get_error())) &&
                     ((is_json_file(cli->operand, sk_buf_get_text(&content)) ? sk_parse_sales_json
                                                                             : sk_parse_sales_csv)(
                          sk_buf_get_text(&content), now_ms, configs, &error) ||
                      sk_operation_fail(operation, error.code, "%s: %s", path.text, error.message));
    sk_buf_free(&content);
    return succeeded;
}

static sk_exit_e
print_imported_sales(const sk_cli_t *cli, const sk_create_request_t *request,
                     const sk_sale_details_t *results)
{
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_json_begin_array(&json, nullptr);
        for (size_t i = 0; i < request->count; i++) {
            sk_sale_details_write_json(&json, &results[i]);
        }
        sk_json_end_array(&json);
        return sk_print_json(&json);
    }
    for (size_t i = 0; i < request->count; i++) {
        print_sale_summary(request->is_dry_run ? "Would create" : "Created", &results[i]);
    }
    return SK_EXIT_OK;
}

static sk_exit_e
import_sales(sk_cli_t *cli, const sk_sale_configs_t *configs, int64_t now_ms)
{
    sk_create_request_t request = {configs->at, configs->count, now_ms,
                                   sk_cli_has_option(cli, SK_OPT_DRY_RUN)};
    sk_sale_details_t *results = calloc(request.count, sizeof(*results));

    if (results == nullptr) {
        return sk_report_failure(SK_EXIT_SYSTEM, "out of memory");
    }
    bool succeeded =
        sk_cli_connect(cli, request.is_dry_run ? SK_REQUIRES_DATABASE : SK_REQUIRES_ALL) &&
        sk_create_sales(&cli->operation, &request, results);
    sk_exit_e exit_code =
        succeeded ? print_imported_sales(cli, &request, results) : sk_cli_report_error(cli);
    free(results);
    return exit_code;
}

sk_exit_e
sk_run_sale_import(sk_cli_t *cli)
{
    int64_t now_ms = sk_get_realtime_ms();
    sk_sale_configs_t configs = {};
    sk_exit_e exit_code = parse_import_file(cli, now_ms, &configs)
                              ? import_sales(cli, &configs, now_ms)
                              : sk_cli_report_error(cli);

    sk_list_free(&configs);
    return exit_code;
}

sk_exit_e
sk_run_sale_set(sk_cli_t *cli)
{
    bool has_setting = false;
    sk_sale_input_t input;
    sk_sale_details_t result;
    uint32_t sale;

    for (size_t i = 0; i < sk_setting_count; i++) {
        has_setting |= cli->args->settings[i] != nullptr;
    }
    if (!has_setting) {
        return sk_report_failure(SK_EXIT_USAGE,
                                 "say what to change; see `seckill sale set --help`");
    }
    bool succeeded = sk_read_sale_flags(cli->args, &input, &cli->operation.error) &&
                     sk_cli_connect_to_sale(cli, SK_REQUIRES_ALL, cli->operand, &sale) &&
                     sk_update_sale(&cli->operation, sale, &input, &result);
    return report_sale(cli, succeeded, "Changed", &result);
}

sk_exit_e
sk_run_sale_pause(sk_cli_t *cli)
{
    bool hold_expiry = sk_cli_has_option(cli, SK_OPT_HOLD_EXPIRY);
    sk_sale_details_t result;
    uint32_t sale;

    bool succeeded = sk_cli_connect_to_sale(cli, SK_REQUIRES_REDIS, cli->operand, &sale) &&
                     sk_pause_sale(&cli->operation, sale, hold_expiry, &result);
    return report_sale(cli, succeeded, "Paused", &result);
}

/* Runs an operation whose only input is the sale. */
static sk_exit_e
run_sale_operation(sk_cli_t *cli, unsigned servers, typeof(sk_end_sale) *run, const char *action)
{
    sk_sale_details_t result;
    uint32_t sale;

    bool succeeded = sk_cli_connect_to_sale(cli, servers, cli->operand, &sale) &&
                     run(&cli->operation, sale, &result);
    return report_sale(cli, succeeded, action, &result);
}

static bool
publish_sale(sk_operation_t *operation, uint32_t sale, sk_sale_details_t *result)
{
    sk_sale_input_t input = {};

    input.values[sk_setting_get_index(sk_setting_find(sk_text_from_string("hidden")))] =
        sk_text_from_string("false");
    return sk_update_sale(operation, sale, &input, result);
}

sk_exit_e
sk_run_sale_publish(sk_cli_t *cli)
{
    return run_sale_operation(cli, SK_REQUIRES_ALL, publish_sale, "Published");
}

sk_exit_e
sk_run_sale_resume(sk_cli_t *cli)
{
    return run_sale_operation(cli, SK_REQUIRES_REDIS, sk_resume_sale, "Resumed");
}

sk_exit_e
sk_run_sale_end(sk_cli_t *cli)
{
    return run_sale_operation(cli, SK_REQUIRES_REDIS, sk_end_sale, "Ended");
}

sk_exit_e
sk_run_sale_rebuild(sk_cli_t *cli)
{
    return run_sale_operation(cli, SK_REQUIRES_ALL, sk_rebuild_sale, "Rebuilt");
}

sk_exit_e
sk_run_sale_draw(sk_cli_t *cli)
{
    sk_sale_details_t result;
    uint32_t sale;

    bool succeeded =
        sk_cli_connect_to_sale(cli, SK_REQUIRES_REDIS, cli->operand, &sale) &&
        sk_draw_sale(&cli->operation, sale, sk_cli_get_option(cli, SK_OPT_RANDOMNESS), &result);
    return report_sale(cli, succeeded, "Drew", &result);
}
