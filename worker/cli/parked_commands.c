#include "worker/cli/parked_commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "core/base/text.h"
#include "worker/operations/parked.h"
#include "worker/runtime/deployment.h"

constexpr int PREVIEW_BYTES = 24;

/* Reads --limit, validates the URLs, and checks the deployment if PostgreSQL is available. */
static sk_exit_e
prepare_scan(sk_cli_t *cli, int64_t *limit)
{
    *limit = SK_PARKED_LIMIT_DEFAULT;
    if (!sk_args_get_number(cli->args, SK_OPT_LIMIT, limit)) {
        return SK_EXIT_USAGE;
    }
    if (!sk_cli_open(cli, SK_REQUIRES_AMQP | SK_USES_CONFIGURED)) {
        return sk_cli_report_error(cli);
    }
    if (cli->connections.db.url != nullptr && !sk_deployment_check(&cli->connections) &&
        cli->connections.is_foreign) {
        return sk_report_failure(SK_EXIT_CONFLICT, "%s", sk_get_error());
    }
    return SK_EXIT_OK;
}

static void
warn_if_truncated(const sk_parked_result_t *result, int64_t limit)
{
    if (result->queue_length > limit) {
        sk_print_diagnostic("scanned %" PRId64 " of %" PRId64 " messages; raise --limit for more",
                            result->scanned_count, result->queue_length);
    }
}

static bool
print_message_row(void *context, const sk_parked_message_t *message)
{
    const sk_parked_result_t *result = context;
    char sent_at[SK_TIME_SIZE];

    if (result->scanned_count == 1) {
        printf("%-*s  %8s  CONTENT\n", SK_PARKED_ID_LEN, "ID", "BYTES");
    }
    printf("%s  %8zu  ", message->id, message->body.len);
    if (message->is_readable) {
        sk_text_format_time(sent_at, message->sent_at_ms);
        printf("%s for sale number %u, part 1 of %" PRId64 ", sent %s\n", message->kind,
               message->sale, message->part_count, sent_at);
    } else {
        sk_text_t preview = {message->body.data, MIN(message->body.len, PREVIEW_BYTES)};
        printf("unreadable; starts \"%s\"\n", sk_sanitize_for_display(preview).text);
    }
    return true;
}

static bool
print_message_json(void *context, const sk_parked_message_t *message)
{
    sk_json_t *json = context;

    sk_parked_message_write_json(json, message);
    return sk_print_buffer(json->out) == SK_EXIT_OK;
}

sk_exit_e
sk_run_parked_list(sk_cli_t *cli)
{
    sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
    bool is_json = sk_cli_has_option(cli, SK_OPT_JSON);
    sk_parked_result_t result;
    int64_t limit;
    sk_exit_e exit_code = prepare_scan(cli, &limit);

    if (exit_code != SK_EXIT_OK) {
        return exit_code;
    }
    if (is_json) {
        sk_json_begin_array(&json, nullptr);
    }
    if (!(is_json ? sk_list_parked(&cli->operation, limit, print_message_json, &json, &result)
                  : sk_list_parked(&cli->operation, limit, print_message_row, &result, &result))) {
        sk_buf_free(json.out);
        return sk_cli_report_error(cli);
    }
    if (is_json) {
        sk_json_end_array(&json);
        exit_code = sk_print_json(&json);
    } else if (result.queue_length == 0) {
        puts("No message is parked.");
    }
    warn_if_truncated(&result, limit);
    return exit_code;
}

static sk_exit_e
print_removal_result(const sk_cli_t *cli, const sk_parked_result_t *result, const char *json_key,
                     const char *label)
{
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_parked_result_write_json(&json, result, json_key);
        return sk_print_json(&json);
    }
    printf("%s %" PRId64 "; %" PRId64 " still parked.\n", label, result->removed_count,
           result->queue_length - result->removed_count);
    return SK_EXIT_OK;
}

sk_exit_e
sk_run_parked_replay(sk_cli_t *cli)
{
    sk_parked_result_t result;
    int64_t limit;
    sk_exit_e exit_code = prepare_scan(cli, &limit);

    if (exit_code != SK_EXIT_OK) {
        return exit_code;
    }
    if (!sk_replay_parked(&cli->operation, limit, &result)) {
        return sk_cli_report_error(cli);
    }
    warn_if_truncated(&result, limit);
    exit_code = print_removal_result(cli, &result, "replayed", "Replayed");
    if (exit_code == SK_EXIT_OK && result.scanned_count > result.removed_count) {
        return sk_report_failure(SK_EXIT_CHECK_FAILED,
                                 "this release cannot read %" PRId64 " of them; upgrade it if "
                                 "nginx's module is newer, or see `seckill parked discard --help`",
                                 result.scanned_count - result.removed_count);
    }
    if (exit_code == SK_EXIT_OK && result.rejected_order_count > 0) {
        return sk_report_failure(SK_EXIT_CHECK_FAILED,
                                 "%" PRId64 " orders were rejected; `seckill orders export SALE "
                                 "--state rejected` lists their buyers",
                                 result.rejected_order_count);
    }
    return exit_code;
}

sk_exit_e
sk_run_parked_discard(sk_cli_t *cli)
{
    sk_parked_result_t result;
    int64_t limit;
    sk_exit_e exit_code = prepare_scan(cli, &limit);

    if (exit_code != SK_EXIT_OK) {
        return exit_code;
    }
    bool succeeded = sk_discard_parked(&cli->operation, limit, cli->operand, &result);
    if (succeeded || cli->operation.error.code == SK_ERROR_NOT_FOUND) {
        warn_if_truncated(&result, limit);
    }
    return succeeded ? print_removal_result(cli, &result, "discarded", "Discarded")
                     : sk_cli_report_error(cli);
}
