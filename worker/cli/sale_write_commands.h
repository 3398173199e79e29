/* The subcommands of `sale` that create or change sales. */
#ifndef SK_WORKER_CLI_SALE_WRITE_COMMANDS_H
#define SK_WORKER_CLI_SALE_WRITE_COMMANDS_H

#include "worker/cli/context.h"

sk_exit_e sk_run_sale_create(sk_cli_t *cli);
sk_exit_e sk_run_sale_import(sk_cli_t *cli);
sk_exit_e sk_run_sale_set(sk_cli_t *cli);
sk_exit_e sk_run_sale_publish(sk_cli_t *cli);
sk_exit_e sk_run_sale_pause(sk_cli_t *cli);
sk_exit_e sk_run_sale_resume(sk_cli_t *cli);
sk_exit_e sk_run_sale_end(sk_cli_t *cli);
sk_exit_e sk_run_sale_rebuild(sk_cli_t *cli);
sk_exit_e sk_run_sale_draw(sk_cli_t *cli);

#endif
