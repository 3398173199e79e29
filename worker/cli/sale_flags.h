/* Converts the flags of `sale create` and `sale set` to an operation's input. */
#ifndef SK_WORKER_CLI_SALE_FLAGS_H
#define SK_WORKER_CLI_SALE_FLAGS_H

#include "worker/cli/options.h"
#include "worker/operations/sale_config.h"

/* Checks only the syntax of --item. `input` borrows from `args`. */
[[nodiscard]] bool sk_read_sale_flags(const sk_args_t *args, sk_sale_input_t *input,
                                      sk_error_t *error);

#endif
