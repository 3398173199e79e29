/* The commands that delete a sale, or erase buyers' ids. */
#ifndef SK_WORKER_CLI_ERASURE_COMMANDS_H
#define SK_WORKER_CLI_ERASURE_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_sale_delete(sk_cli_t *cli);
sk_exit_e sk_run_sale_anonymize(sk_cli_t *cli);
sk_exit_e sk_run_buyers_erase(sk_cli_t *cli);

#endif
