/* The commands for a database that was replaced or restored. */
#ifndef SK_WORKER_CLI_RECOVERY_COMMANDS_H
#define SK_WORKER_CLI_RECOVERY_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_adopt(sk_cli_t *cli);
sk_exit_e sk_run_sale_recover(sk_cli_t *cli);

#endif
