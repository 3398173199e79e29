/* The `webhooks` commands. */
#ifndef SK_WORKER_CLI_WEBHOOK_COMMANDS_H
#define SK_WORKER_CLI_WEBHOOK_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_webhooks_create(sk_cli_t *cli);
sk_exit_e sk_run_webhooks_list(sk_cli_t *cli);
sk_exit_e sk_run_webhooks_replay(sk_cli_t *cli);
sk_exit_e sk_run_webhooks_delete(sk_cli_t *cli);

#endif
