/* The commands `orders pay`, `orders restock` and `payments dismiss`. */
#ifndef SK_WORKER_CLI_PAYMENT_COMMANDS_H
#define SK_WORKER_CLI_PAYMENT_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_orders_pay(sk_cli_t *cli);
sk_exit_e sk_run_orders_restock(sk_cli_t *cli);
sk_exit_e sk_run_payments_dismiss(sk_cli_t *cli);

#endif
