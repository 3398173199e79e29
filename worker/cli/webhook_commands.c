#include "worker/cli/webhook_commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/text.h"
#include "worker/operations/webhooks.h"

static bool
parse_event_types(sk_cli_t *cli, uint64_t *event_mask)
{
    if (!sk_cli_has_option(cli, SK_OPT_EVENTS)) {
        return true;
    }
    sk_text_t rest = sk_text_from_string(sk_cli_get_option(cli, SK_OPT_EVENTS));
    do {
        if (!sk_webhook_add_event_type(event_mask, sk_text_trim(sk_text_split(&rest, ',')),
                                       &cli->operation.error)) {
            return false;
        }
    } while (rest.len > 0);
    return true;
}

sk_exit_e
sk_run_webhooks_create(sk_cli_t *cli)
{
    uint64_t event_mask = 0;
    sk_webhook_t webhook;
    sk_buf_t buffer = {};
    sk_json_t json = sk_json_create_writer(&buffer);

    if (!parse_event_types(cli, &event_mask) || !sk_cli_connect(cli, SK_REQUIRES_DATABASE) ||
        !sk_create_webhook(&cli->operation, cli->operand, event_mask, &webhook)) {
        return sk_cli_report_error(cli);
    }
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_webhook_write_json(&json, &webhook);
        return sk_print_json(&json);
    }
    printf("Created endpoint %" PRId64 ". Its secret is shown only now:\n%s\n", webhook.id,
           webhook.secret);
    return SK_EXIT_OK;
}

static void
print_webhook(const sk_webhook_t *webhook)
{
    const sk_webhook_failure_t *failure = &webhook->failure;
    const char *state = webhook->stopped_count > 0   ? "stopped"
                        : webhook->failing_count > 0 ? "failing"
                                                     : "ok";

    printf("%-4" PRId64 "  %-7s  lag %" PRId64 "s  %s\n", webhook->id, state,
           webhook->lag_ms / 1000, webhook->url);
    if (webhook->failing_count > 0) {
        printf("      %s, after seq %" PRId64 ": %s\n",
               failure->sale[0] != '\0' ? failure->sale : "unmatched payments", failure->after_seq,
               failure->error);
    }
}

sk_exit_e
sk_run_webhooks_list(sk_cli_t *cli)
{
    sk_webhooks_t webhooks;
    sk_buf_t buffer = {};
    sk_json_t json = sk_json_create_writer(&buffer);

    if (!sk_cli_connect(cli, SK_REQUIRES_DATABASE) ||
        !sk_list_webhooks(&cli->operation, 0, &webhooks)) {
        return sk_cli_report_error(cli);
    }
    if (!sk_cli_has_option(cli, SK_OPT_JSON)) {
        for (size_t i = 0; i < webhooks.count; i++) {
            print_webhook(&webhooks.at[i]);
        }
        return SK_EXIT_OK;
    }
    sk_json_begin_array(&json, nullptr);
    for (size_t i = 0; i < webhooks.count; i++) {
        sk_webhook_write_json(&json, &webhooks.at[i]);
    }
    sk_json_end_array(&json);
    return sk_print_json(&json);
}

sk_exit_e
sk_run_webhooks_replay(sk_cli_t *cli)
{
    sk_webhook_replay_t replay = {.sale = sk_cli_get_option(cli, SK_OPT_SALE),
                                  .is_unmatched = sk_cli_has_option(cli, SK_OPT_UNMATCHED),
                                  .after_seq = -1};
    sk_webhook_t webhook;

    if (!sk_args_get_number(cli->args, SK_OPT_AFTER, &replay.after_seq)) {
        return SK_EXIT_USAGE;
    }
    if (!sk_cli_connect(cli, SK_REQUIRES_DATABASE) ||
        !sk_replay_webhook(&cli->operation, cli->operand, &replay, &webhook)) {
        return sk_cli_report_error(cli);
    }
    printf("A worker will deliver the events; `seckill webhooks list` shows the lag.\n");
    return SK_EXIT_OK;
}

sk_exit_e
sk_run_webhooks_delete(sk_cli_t *cli)
{
    sk_webhook_t webhook;

    if (!sk_cli_connect(cli, SK_REQUIRES_DATABASE) ||
        !sk_delete_webhook(&cli->operation, cli->operand, &webhook)) {
        return sk_cli_report_error(cli);
    }
    printf("Deleted endpoint %" PRId64 ".\n", webhook.id);
    return SK_EXIT_OK;
}
