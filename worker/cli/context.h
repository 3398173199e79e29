/* The state of one command: its arguments, its connections, and its operation's error. */
#ifndef SK_WORKER_CLI_CONTEXT_H
#define SK_WORKER_CLI_CONTEXT_H

#include "worker/cli/options.h"
#include "worker/operations/operation.h"

/* Runs the worker daemon until it is stopped. Reports failure through sk_fail. */
typedef bool sk_daemon_f(const sk_settings_t *settings);

typedef struct {
    sk_daemon_f *run_daemon;
    const sk_args_t *args;
    const char *operand;
    sk_connections_t connections;
    sk_operation_t operation;
} sk_cli_t;

/* A mask of the servers whose URLs a command requires or uses. */
enum {
    SK_REQUIRES_DATABASE = 1,
    SK_REQUIRES_REDIS = 2,
    SK_REQUIRES_AMQP = 4,
    SK_REQUIRES_ALL = SK_REQUIRES_DATABASE | SK_REQUIRES_REDIS | SK_REQUIRES_AMQP,
    SK_USES_CONFIGURED = 8 /* also every other server that has a URL */
};

/* Returns the option's value, or null if it is absent. */
static inline const char *
sk_cli_get_option(const sk_cli_t *cli, sk_option_e option)
{
    return cli->args->options[option];
}

static inline bool
sk_cli_has_option(const sk_cli_t *cli, sk_option_e option)
{
    return sk_cli_get_option(cli, option) != nullptr;
}

/* `cli` must not move until sk_cli_close. */
void sk_cli_init(sk_cli_t *cli, const sk_args_t *args, const char *operand,
                 sk_daemon_f *run_daemon);
void sk_cli_close(sk_cli_t *cli);

/*
 * The next four functions fail as operations do, so a command can chain them with its operation
 * and call sk_cli_report_error once.
 */
[[nodiscard]] bool sk_cli_get_urls(sk_cli_t *cli, unsigned servers, sk_settings_t *settings);

/* Validates the URLs, without connecting. */
[[nodiscard]] bool sk_cli_open(sk_cli_t *cli, unsigned servers);

/* The same with SK_REQUIRES_DATABASE, and then checks the schema version. */
[[nodiscard]] bool sk_cli_connect(sk_cli_t *cli, unsigned servers);

/* The same, and then finds the sale called `name`; null gives sale number zero. */
[[nodiscard]] bool sk_cli_connect_to_sale(sk_cli_t *cli, unsigned servers, const char *name,
                                          uint32_t *sale);

/* Prints the operation's error, with the flag that its field came from. Returns the exit code. */
[[nodiscard]] sk_exit_e sk_cli_report_error(const sk_cli_t *cli);

/* Whether an operation that returned `succeeded` has a result to print. */
static inline bool
sk_cli_has_result(const sk_cli_t *cli, bool succeeded)
{
    return succeeded || cli->operation.error.code == SK_ERROR_PARTIAL_RESULT;
}

#endif
