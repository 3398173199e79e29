/* The flags, and the parsed command line. The flags of a sale's settings come from
 * sk_sale_settings. */
#ifndef SK_WORKER_CLI_OPTIONS_H
#define SK_WORKER_CLI_OPTIONS_H

#include "worker/cli/output.h"
#include "worker/operations/sale_settings.h"

/* A command, a subcommand, two operands, and one more to report as unexpected. */
constexpr int SK_POSITIONALS_MAX = 5;

typedef enum {
    SK_OPT_WATCH,
    SK_OPT_HOLD_EXPIRY,
    SK_OPT_DRY_RUN,
    SK_OPT_WRITE_OFF,
    SK_OPT_RESTOCK,
    SK_OPT_RANDOMNESS,
    SK_OPT_REFUND_DUE,
    SK_OPT_STATUS,
    SK_OPT_SALE,
    SK_OPT_STATE,
    SK_OPT_AFTER,
    SK_OPT_UNMATCHED,
    SK_OPT_RETAIN,
    SK_OPT_FORMAT,
    SK_OPT_LIMIT,
    SK_OPT_SECRET_FILE,
    SK_OPT_TTL,
    SK_OPT_ISSUER,
    SK_OPT_AUDIENCE,
    SK_OPT_LISTEN,
    SK_OPT_SCOPE,
    SK_OPT_EVENTS,
    SK_OPT_AMQP_EVENTS,
    SK_OPT_WAIT,
    SK_OPT_JSON,

    /* Every command accepts the rest. */
    SK_OPT_DATABASE_URL,
    SK_OPT_REDIS_URL,
    SK_OPT_AMQP_URL,
    SK_OPT_HELP,
    SK_OPT_VERSION,
    SK_OPTION_COUNT
} sk_option_e;

/* A set of options is a bit mask. */
static_assert(SK_OPTION_COUNT <= 64);
#define SK_OPTION_BIT(name) (UINT64_C(1) << SK_OPT_##name)
#define SK_COMMON_OPTIONS (~(SK_OPTION_BIT(DATABASE_URL) - 1))

typedef struct {
    const char *flag;       /* without the leading dashes */
    const char *value_name; /* the placeholder in help; null for a flag with no value */
    const char *help;
    const char *variable; /* the environment variable that supplies a default; may be null */
} sk_option_t;

extern const sk_option_t sk_options[SK_OPTION_COUNT];

/* Borrows from argv. A value is null if its flag is absent, and empty if it takes no value. */
typedef struct {
    const char *positionals[SK_POSITIONALS_MAX]; /* null after the last */
    size_t positional_count;
    const char *options[SK_OPTION_COUNT];
    uint64_t typed_options;                /* those given as flags, and not by a variable */
    const char *settings[SK_SETTINGS_MAX]; /* indexed like sk_sale_settings */
    const char *items[SK_ITEMS_MAX];       /* the value of every --item */
    size_t item_count;
    sk_item_edit_t item_edits[SK_ITEM_EDITS_MAX];
    size_t item_edit_count;
} sk_args_t;

/* Each of these prints the cause of a usage error, and returns false. */
[[nodiscard]] bool sk_args_parse(sk_args_t *args, int argc, char **argv);

/* These leave their output, which holds the default, unchanged if the flag is absent. */
[[nodiscard]] bool sk_args_get_number(const sk_args_t *args, sk_option_e option, int64_t *number);
[[nodiscard]] bool sk_args_get_duration(const sk_args_t *args, sk_option_e option,
                                        int64_t *duration_ms);

#endif
