#include "worker/cli/context.h"

#include "worker/operations/migrate.h"
#include "worker/operations/sale_details.h"

static void
print_operation_progress(void *, sk_progress_e kind, const char *message)
{
    if (kind == SK_PROGRESS_STAGE) {
        sk_print_diagnostic("%s", message);
    } else {
        sk_print_progress("%s", message);
    }
}

void
sk_cli_init(sk_cli_t *cli, const sk_args_t *args, const char *operand, sk_daemon_f *run_daemon)
{
    *cli = (sk_cli_t){.run_daemon = run_daemon, .args = args, .operand = operand};
    cli->operation = (sk_operation_t){
        .connections = &cli->connections,
        .wait_ms = SK_WAIT_DEFAULT_MS,
        .on_progress = print_operation_progress,
    };
}

void
sk_cli_close(sk_cli_t *cli)
{
    sk_connections_close(&cli->connections);
}

bool
sk_cli_get_urls(sk_cli_t *cli, unsigned servers, sk_settings_t *settings)
{
    const struct {
        unsigned requirement;
        sk_option_e option;
        const char **url;
    } entries[] = {
        {SK_REQUIRES_DATABASE, SK_OPT_DATABASE_URL, &settings->database_url},
        {SK_REQUIRES_REDIS, SK_OPT_REDIS_URL, &settings->redis_url},
        {SK_REQUIRES_AMQP, SK_OPT_AMQP_URL, &settings->amqp_url},
    };
    bool is_complete = true;

    *settings = (sk_settings_t){.retain_ms = SK_RETAIN_DEFAULT_MS};
    for (size_t i = 0; i < SK_COUNT(entries); i++) {
        const sk_option_t *option = &sk_options[entries[i].option];
        const char *url = sk_cli_get_option(cli, entries[i].option);
        bool is_required = servers & entries[i].requirement;
        if (url != nullptr && url[0] != '\0') {
            *entries[i].url = is_required || (servers & SK_USES_CONFIGURED) ? url : nullptr;
        } else if (is_required) {
            is_complete = sk_operation_fail(&cli->operation, SK_ERROR_INVALID_INPUT,
                                            "%s%s%s's address is missing; set %s or pass --%s",
                                            is_complete ? "" : cli->operation.error.message,
                                            is_complete ? "" : ". ", option->help, option->variable,
                                            option->flag);
        }
    }
    return is_complete;
}

bool
sk_cli_open(sk_cli_t *cli, unsigned servers)
{
    sk_settings_t settings;

    return sk_cli_get_urls(cli, servers, &settings) &&
           (sk_connections_open(&cli->connections, &settings) ||
            sk_operation_fail(&cli->operation, SK_ERROR_INVALID_INPUT, "%s", sk_get_error()));
}

bool
sk_cli_connect(sk_cli_t *cli, unsigned servers)
{
    return sk_cli_open(cli, servers | SK_REQUIRES_DATABASE) &&
           sk_require_current_schema(&cli->operation);
}

bool
sk_cli_connect_to_sale(sk_cli_t *cli, unsigned servers, const char *name, uint32_t *sale)
{
    *sale = 0;
    return sk_cli_connect(cli, servers) &&
           (name == nullptr || sk_find_sale(&cli->operation, name, sale));
}

/* Returns the flag that supplied an error's `field`, or null if none did. */
static const char *
find_flag_for_field(const sk_cli_t *cli, const char *field)
{
    const sk_setting_t *setting = sk_setting_find((sk_text_t){field, strcspn(field, "[")});

    if (setting != nullptr) {
        return setting->flag;
    }
    for (sk_option_e option = 0; option < SK_OPTION_COUNT; option++) {
        if (sk_cli_has_option(cli, option) && strcmp(sk_options[option].flag, field) == 0) {
            return field;
        }
    }
    return nullptr;
}

sk_exit_e
sk_cli_report_error(const sk_cli_t *cli)
{
    const sk_error_t *error = &cli->operation.error;
    const char *flag = find_flag_for_field(cli, error->field);

    switch (error->code) {
    case SK_ERROR_INVALID_INPUT:
        return flag != nullptr ? sk_report_failure(SK_EXIT_USAGE, "--%s: %s", flag, error->message)
                               : sk_report_failure(SK_EXIT_USAGE, "%s", error->message);
    case SK_ERROR_NOT_FOUND:
        return sk_report_failure(SK_EXIT_NOT_FOUND, "%s", error->message);
    case SK_ERROR_CONFLICT:
    case SK_ERROR_PARTIAL_RESULT:
        return sk_report_failure(SK_EXIT_CONFLICT, "%s", error->message);
    case SK_ERROR_UNAVAILABLE:
        return sk_report_failure(SK_EXIT_UNAVAILABLE, "%s (`seckill doctor` checks every server)",
                                 error->message);
    case SK_ERROR_PENDING:
        return sk_report_failure(SK_EXIT_PENDING, "%s", error->message);
    case SK_ERROR_OUT_OF_MEMORY:
        return sk_report_failure(SK_EXIT_SYSTEM, "%s", error->message);
    case SK_ERROR_ABORTED: /* by a callback whose write failed, which is already reported */
    case SK_ERROR_NONE:
        break;
    }
    return SK_EXIT_SYSTEM;
}
