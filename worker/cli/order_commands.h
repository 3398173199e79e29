/* The commands `orders export`, `orders cancel`, `payments list` and `events`. */
#ifndef SK_WORKER_CLI_ORDER_COMMANDS_H
#define SK_WORKER_CLI_ORDER_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_orders_export(sk_cli_t *cli);
sk_exit_e sk_run_orders_cancel(sk_cli_t *cli);
sk_exit_e sk_run_payments_list(sk_cli_t *cli);
sk_exit_e sk_run_events(sk_cli_t *cli);

#endif
