#include "worker/cli/service_commands.h"

#include <stdio.h>
#include <stdlib.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "core/base/time_format.h"
#include "worker/operations/buyer_token.h"
#include "worker/operations/migrate.h"

#define SECRET_VARIABLE "SECKILL_BUYER_SECRET"

sk_exit_e
sk_run_worker(sk_cli_t *cli)
{
    sk_settings_t settings;

    if (!sk_cli_get_urls(cli, SK_REQUIRES_ALL, &settings) || !sk_cli_open(cli, SK_REQUIRES_ALL)) {
        return sk_cli_report_error(cli);
    }
    if (!sk_args_get_duration(cli->args, SK_OPT_RETAIN, &settings.retain_ms)) {
        return SK_EXIT_USAGE;
    }
    const char *amqp_events = sk_cli_get_option(cli, SK_OPT_AMQP_EVENTS);
    settings.publishes_amqp_events =
        amqp_events == nullptr || amqp_events[0] == '\0' || strcmp(amqp_events, "on") == 0;
    if (!settings.publishes_amqp_events && strcmp(amqp_events, "off") != 0) {
        return sk_report_failure(
            SK_EXIT_USAGE, "--amqp-events or SECKILL_AMQP_EVENTS: \"%s\" is neither on nor off",
            sk_sanitize_string(amqp_events).text);
    }
    /* sk_cli_open has validated the URLs, so a failure here is not a usage error. */
    return cli->run_daemon(&settings)
               ? SK_EXIT_OK
               : sk_report_failure(SK_EXIT_UNAVAILABLE, "%s", sk_get_error());
}

sk_exit_e
sk_run_migrate(sk_cli_t *cli)
{
    int applied_count = 0;

    if (!sk_cli_open(cli, SK_REQUIRES_DATABASE | SK_USES_CONFIGURED) ||
        !sk_migrate(&cli->operation, &applied_count)) {
        return sk_cli_report_error(cli);
    }
    printf("The database is up to date. Migrations applied now: %d.\n", applied_count);
    return SK_EXIT_OK;
}

static bool
read_buyer_secret(sk_cli_t *cli, sk_buf_t *secret)
{
    const char *path = sk_cli_get_option(cli, SK_OPT_SECRET_FILE);
    const char *variable = getenv(SECRET_VARIABLE);
    char message[SK_ERROR_SIZE];

    if (path != nullptr) {
        return sk_secret_read(path, secret, message) ||
               sk_operation_fail(&cli->operation, SK_ERROR_INVALID_INPUT, "--secret-file: %s",
                                 message);
    }
    if (variable == nullptr) {
        return sk_operation_fail(&cli->operation, SK_ERROR_INVALID_INPUT,
                                 "the key is missing; pass --secret-file or set " SECRET_VARIABLE);
    }
    sk_text_t trimmed = sk_text_trim(sk_text_from_string(variable));
    sk_buf_add(secret, trimmed.data, trimmed.len);
    return true;
}

sk_exit_e
sk_run_buyer_token(sk_cli_t *cli)
{
    int64_t ttl_ms = SK_HOUR_MS;
    sk_buf_t secret = {};
    sk_buf_t token = {};

    if (!sk_args_get_duration(cli->args, SK_OPT_TTL, &ttl_ms)) {
        return SK_EXIT_USAGE;
    }
    bool has_secret = read_buyer_secret(cli, &secret);
    sk_buyer_token_request_t request = {
        .buyer = cli->operand,
        .secret = sk_buf_get_text(&secret),
        .expires_at_ms = sk_get_realtime_ms() + ttl_ms,
        .issuer = sk_cli_get_option(cli, SK_OPT_ISSUER),
        .audience = sk_cli_get_option(cli, SK_OPT_AUDIENCE),
    };
    bool is_signed = has_secret && sk_sign_buyer_token(&request, &token, &cli->operation.error);
    sk_buf_add_string(&token, "\n");
    sk_exit_e exit_code = is_signed ? sk_print_buffer(&token) : sk_cli_report_error(cli);
    sk_buf_free(&secret);
    sk_buf_free(&token);
    return exit_code;
}
