/* The commands `sale show` and `sale list`. */
#ifndef SK_WORKER_CLI_SALE_READ_COMMANDS_H
#define SK_WORKER_CLI_SALE_READ_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_sale_show(sk_cli_t *cli);
sk_exit_e sk_run_sale_list(sk_cli_t *cli);
sk_exit_e sk_run_sale_draw_report(sk_cli_t *cli);
sk_exit_e sk_run_sale_report(sk_cli_t *cli);

#endif
