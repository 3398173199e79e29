/* Prints help from the tables of commands, options and settings. */
#ifndef SK_WORKER_CLI_HELP_H
#define SK_WORKER_CLI_HELP_H

#include "worker/cli/commands.h"

/* Lists the subcommands of `name`, or every command if that is null. */
void sk_print_command_list(const char *name);

void sk_print_command_help(const sk_command_t *command);

#endif
