/* The commands `worker`, `migrate` and `buyer-token`. */
#ifndef SK_WORKER_CLI_SERVICE_COMMANDS_H
#define SK_WORKER_CLI_SERVICE_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_worker(sk_cli_t *cli);
sk_exit_e sk_run_migrate(sk_cli_t *cli);
sk_exit_e sk_run_buyer_token(sk_cli_t *cli);

#endif
