/* Selects the command that the arguments name, validates its flags, and runs it. */
#ifndef SK_WORKER_CLI_DISPATCH_H
#define SK_WORKER_CLI_DISPATCH_H

#include "worker/cli/context.h"

/* `run_daemon` implements `seckill worker`. */
[[nodiscard]] sk_exit_e sk_dispatch_command(const sk_args_t *args, sk_daemon_f *run_daemon);

#endif
