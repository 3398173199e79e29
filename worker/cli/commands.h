/* The subcommand table. */
#ifndef SK_WORKER_CLI_COMMANDS_H
#define SK_WORKER_CLI_COMMANDS_H

#include "worker/cli/context.h"

/* Which flags of sk_sale_settings a command accepts. */
typedef enum {
    SK_ACCEPTS_NO_SETTINGS,
    SK_ACCEPTS_MUTABLE_SETTINGS,
    SK_ACCEPTS_ALL_SETTINGS
} sk_accepted_settings_e;

typedef struct {
    const char *name;       /* the first positional argument */
    const char *subcommand; /* the second, or null */
    const char *operand;    /* one or two names; in brackets if it is optional; or null */
    uint64_t options;       /* besides SK_COMMON_OPTIONS */
    sk_exit_e (*run)(sk_cli_t *cli);
    const char *summary;
    const char *details;
    const char *examples;
    sk_accepted_settings_e settings;
} sk_command_t;

extern const sk_command_t sk_commands[];
extern const size_t sk_command_count;

typedef struct {
    char text[64];
} sk_command_name_t;

/* Returns the name and subcommand, such as "sale create". */
sk_command_name_t sk_command_format_name(const sk_command_t *command);

bool sk_command_accepts_setting(const sk_command_t *command, const sk_setting_t *setting);

#endif
