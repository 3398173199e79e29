/* The commands that serve the admin API and manage its keys. */
#ifndef SK_WORKER_CLI_ADMIN_COMMANDS_H
#define SK_WORKER_CLI_ADMIN_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_admin(sk_cli_t *cli);
sk_exit_e sk_run_admin_key_create(sk_cli_t *cli);
sk_exit_e sk_run_admin_key_list(sk_cli_t *cli);
sk_exit_e sk_run_admin_key_revoke(sk_cli_t *cli);

#endif
