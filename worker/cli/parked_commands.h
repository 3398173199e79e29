/* The subcommands of `parked`. */
#ifndef SK_WORKER_CLI_PARKED_COMMANDS_H
#define SK_WORKER_CLI_PARKED_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_parked_list(sk_cli_t *cli);
sk_exit_e sk_run_parked_replay(sk_cli_t *cli);
sk_exit_e sk_run_parked_discard(sk_cli_t *cli);

#endif
