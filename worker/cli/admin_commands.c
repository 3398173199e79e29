#include "worker/cli/admin_commands.h"

#include <stdio.h>

#include "core/base/text.h"
#include "worker/admin/server.h"
#include "worker/operations/admin_keys.h"

#define LISTEN_DEFAULT "127.0.0.1:9146"

sk_exit_e
sk_run_admin(sk_cli_t *cli)
{
    const char *address = sk_cli_get_option(cli, SK_OPT_LISTEN);
    sk_settings_t settings;

    return sk_cli_get_urls(cli, SK_REQUIRES_ALL, &settings) &&
                   sk_admin_serve(address != nullptr ? address : LISTEN_DEFAULT, &settings,
                                  &cli->operation.error)
               ? SK_EXIT_OK
               : sk_cli_report_error(cli);
}

sk_exit_e
sk_run_admin_key_create(sk_cli_t *cli)
{
    const char *scope = sk_cli_get_option(cli, SK_OPT_SCOPE);
    sk_buf_t secret = {};

    if (scope == nullptr) {
        return sk_report_failure(SK_EXIT_USAGE, "give --scope read or --scope write");
    }
    bool is_created = sk_cli_connect(cli, SK_REQUIRES_DATABASE) &&
                      sk_create_admin_key(&cli->operation, cli->operand, scope, &secret);
    sk_buf_add_string(&secret, "\n");
    sk_exit_e exit_code = is_created ? sk_print_buffer(&secret) : sk_cli_report_error(cli);
    sk_buf_free(&secret);
    return exit_code;
}

static void
write_key(void *json, const sk_admin_key_t *key)
{
    sk_admin_key_write_json(json, key);
}

static void
print_key(void *, const sk_admin_key_t *key)
{
    char created_at[SK_TIME_SIZE];

    sk_text_format_time(created_at, key->created_at_ms);
    printf("%s  %-5s  %-7s  %s\n", created_at, sk_admin_key_get_scope(key),
           key->revoked_at_ms != 0 ? "revoked" : "valid", key->name);
}

sk_exit_e
sk_run_admin_key_list(sk_cli_t *cli)
{
    sk_buf_t buffer = {};
    sk_json_t json = sk_json_create_writer(&buffer);

    if (!sk_cli_connect(cli, SK_REQUIRES_DATABASE)) {
        return sk_cli_report_error(cli);
    }
    if (!sk_cli_has_option(cli, SK_OPT_JSON)) {
        return sk_list_admin_keys(&cli->operation, print_key, nullptr) ? SK_EXIT_OK
                                                                       : sk_cli_report_error(cli);
    }
    sk_json_begin_array(&json, nullptr);
    if (!sk_list_admin_keys(&cli->operation, write_key, &json)) {
        sk_buf_free(&buffer);
        return sk_cli_report_error(cli);
    }
    sk_json_end_array(&json);
    return sk_print_json(&json);
}

sk_exit_e
sk_run_admin_key_revoke(sk_cli_t *cli)
{
    if (!sk_cli_connect(cli, SK_REQUIRES_DATABASE) ||
        !sk_revoke_admin_key(&cli->operation, cli->operand)) {
        return sk_cli_report_error(cli);
    }
    printf("Revoked %s.\n", cli->operand);
    return SK_EXIT_OK;
}
