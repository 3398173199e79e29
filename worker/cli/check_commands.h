/* The commands `doctor` and `audit`. */
#ifndef SK_WORKER_CLI_CHECK_COMMANDS_H
#define SK_WORKER_CLI_CHECK_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_doctor(sk_cli_t *cli);
sk_exit_e sk_run_audit(sk_cli_t *cli);

#endif
