#include "worker/cli/options.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "core/base/time_format.h"
#include "worker/operations/display_text.h"
#include "worker/operations/suggestion.h"

const sk_option_t sk_options[SK_OPTION_COUNT] = {
    [SK_OPT_WATCH] = {"watch", nullptr, "refresh every second, until interrupted"},
    [SK_OPT_HOLD_EXPIRY] = {"hold-expiry", nullptr, "also keep unpaid orders from expiring"},
    [SK_OPT_DRY_RUN] = {"dry-run", nullptr, "only check, and change nothing"},
    [SK_OPT_WRITE_OFF] = {"write-off", nullptr, "remove the lost orders' units from the stock"},
    [SK_OPT_RESTOCK] = {"restock", nullptr, "put a paid order's units back on sale"},
    [SK_OPT_RANDOMNESS] = {"randomness", "HEX", "a public random value, from after the close"},
    [SK_OPT_REFUND_DUE] = {"refund-due", nullptr, "only payments that are due a refund"},
    [SK_OPT_STATUS] = {"status", "STATUS", "only payments with this status, such as unmatched"},
    [SK_OPT_SALE] = {"sale", "SALE", "only this sale's"},
    [SK_OPT_STATE] = {"state", "STATE", "only orders in this state, such as paid"},
    [SK_OPT_AFTER] = {"after", "SEQ", "only events with a greater seq"},
    [SK_OPT_UNMATCHED] = {"unmatched", nullptr, "in place of SALE: payments that name no sale"},
    [SK_OPT_RETAIN] = {"retain", "DURATION",
                       "how long Redis keeps a sale that is over (default: 1d)"},
    [SK_OPT_FORMAT] = {"format", "csv|jsonl", "the output's format (default: csv)"},
    [SK_OPT_LIMIT] = {"limit", "N", "how many messages to scan (default: 1000)"},
    [SK_OPT_SECRET_FILE] = {"secret-file", "FILE", "the HS256 key, if not SECKILL_BUYER_SECRET"},
    [SK_OPT_TTL] = {"ttl", "DURATION", "how long the JWT is valid (default: 1h)"},
    [SK_OPT_ISSUER] = {"issuer", "TEXT", "the iss claim"},
    [SK_OPT_AUDIENCE] = {"audience", "TEXT", "the aud claim"},
    [SK_OPT_LISTEN] = {"listen", "ADDRESS",
                       "a loopback address and port, or unix:PATH (default: 127.0.0.1:9146)"},
    [SK_OPT_SCOPE] = {"scope", "read|write", "whether the key may make changes"},
    [SK_OPT_EVENTS] = {"events", "TYPES", "event types, separated by commas (default: all)"},
    [SK_OPT_AMQP_EVENTS] = {"amqp-events", "on|off", "publish shop events; on by default",
                            "SECKILL_AMQP_EVENTS"},
    [SK_OPT_WAIT] = {"wait", "DURATION", "how long to wait before giving up (default: 30s)"},
    [SK_OPT_JSON] = {"json", nullptr, "print JSON"},
    [SK_OPT_DATABASE_URL] = {"database-url", "URL", "PostgreSQL", "SECKILL_DATABASE_URL"},
    [SK_OPT_REDIS_URL] = {"redis-url", "URL", "Redis", "SECKILL_REDIS_URL"},
    [SK_OPT_AMQP_URL] = {"amqp-url", "URL", "RabbitMQ", "SECKILL_AMQP_URL"},
    [SK_OPT_HELP] = {"help", nullptr, "explain a command, with examples"},
    [SK_OPT_VERSION] = {"version", nullptr, "print the version"},
};

/* An option or a setting, and where its value goes. */
typedef struct {
    const char *name;
    const char *value_name;
    const char **destination;
    const sk_setting_t *setting; /* null for an option */
} flag_t;

/* `index` counts through the settings and then the options. */
static flag_t
get_flag(sk_args_t *args, size_t index)
{
    if (index < sk_setting_count) {
        const sk_setting_t *setting = &sk_sale_settings[index];
        return (flag_t){setting->flag, setting->value_name, &args->settings[index], setting};
    }
    index -= sk_setting_count;
    return (flag_t){sk_options[index].flag, sk_options[index].value_name, &args->options[index],
                    nullptr};
}

/* `argument` excludes any "=VALUE", which might be a secret. */
static bool
find_flag(sk_args_t *args, sk_text_t argument, flag_t *flag)
{
    sk_text_t name =
        sk_text_equals_string(argument, "-h") ? sk_text_from_string("--help") : argument;
    bool is_long_form = sk_text_skip_prefix(&name, "--");
    sk_suggestion_t suggestion = {.input = is_long_form ? name
                                                        : (sk_text_t){name.data + 1, name.len - 1}};

    for (size_t i = 0; i < sk_setting_count + SK_OPTION_COUNT; i++) {
        *flag = get_flag(args, i);
        if (is_long_form && sk_text_equals_string(name, flag->name)) {
            return true;
        }
        sk_suggestion_add_candidate(&suggestion, "--", flag->name);
    }
    sk_print_diagnostic("unknown flag %s%s", sk_sanitize_for_display(argument).text,
                        sk_suggestion_get_hint(&suggestion, "; add --help to see the flags"));
    return false;
}

/* Parses the flag at `*next` and its value, and advances past both. */
static bool
parse_flag(sk_args_t *args, char ***next)
{
    const char *argument = *(*next)++;
    size_t name_len = strcspn(argument, "=");
    const char *value = argument[name_len] == '=' ? argument + name_len + 1 : nullptr;
    flag_t flag;

    if (!find_flag(args, (sk_text_t){argument, name_len}, &flag)) {
        return false;
    }
    if (flag.value_name == nullptr && value != nullptr) {
        sk_print_diagnostic("--%s takes no value", flag.name);
        return false;
    }
    if (flag.value_name != nullptr && value == nullptr) {
        if (**next == nullptr || strncmp(**next, "--", 2) == 0) {
            sk_print_diagnostic("--%s needs a value: --%s %s", flag.name, flag.name,
                                flag.value_name);
            return false;
        }
        value = *(*next)++;
    }
    if (flag.setting != nullptr && sk_setting_is_item_edit(flag.setting) && value != nullptr) {
        if (args->item_edit_count == SK_ITEM_EDITS_MAX) {
            sk_print_diagnostic("--%s: a command makes at most %d changes to items", flag.name,
                                SK_ITEM_EDITS_MAX);
            return false;
        }
        args->item_edits[args->item_edit_count++] =
            (sk_item_edit_t){flag.setting, sk_text_from_string(value)};
    } else if (flag.setting != nullptr && flag.setting->type == SK_SETTING_ITEMS) {
        if (args->item_count == SK_ITEMS_MAX) {
            sk_print_diagnostic("--%s: a sale has at most %d items", flag.name, SK_ITEMS_MAX);
            return false;
        }
        args->items[args->item_count++] = value;
    } else if (*flag.destination != nullptr && value != nullptr) {
        sk_print_diagnostic("--%s is given twice", flag.name);
        return false;
    }
    *flag.destination = value != nullptr ? value : "";
    return true;
}

/*
 * Returns the value of an environment variable, or null. A settings file leaves its quotes in the
 * value under `docker --env-file`, and its CR under a shell, so both are removed.
 */
static const char *
read_variable(const char *name)
{
    char *value = getenv(name);

    if (value != nullptr) {
        sk_text_t text = sk_text_trim(sk_text_from_string(value));
        if (sk_text_is_quoted(text)) {
            text = (sk_text_t){text.data + 1, text.len - 2};
        }
        memmove(value, text.data, text.len);
        value[text.len] = '\0';
    }
    return value;
}

bool
sk_args_parse(sk_args_t *args, int argc, char **argv)
{
    bool accepts_flags = true;

    *args = (sk_args_t){};
    for (char **next = argv + (argc > 0); *next != nullptr;) {
        if (!accepts_flags || (*next)[0] != '-' || (*next)[1] == '\0') {
            if (args->positional_count < SK_POSITIONALS_MAX) {
                args->positionals[args->positional_count++] = *next;
            }
            next++;
        } else if (strcmp(*next, "--") == 0) {
            accepts_flags = false;
            next++;
        } else if (!parse_flag(args, &next)) {
            return false;
        }
    }
    for (size_t i = 0; i < SK_OPTION_COUNT; i++) {
        if (args->options[i] != nullptr) {
            args->typed_options |= UINT64_C(1) << i;
        } else if (sk_options[i].variable != nullptr) {
            args->options[i] = read_variable(sk_options[i].variable);
        }
    }
    return true;
}

static bool
reject_option_value(const sk_args_t *args, sk_option_e option, const char *expected)
{
    sk_print_diagnostic("--%s: \"%s\" is not %s", sk_options[option].flag,
                        sk_sanitize_string(args->options[option]).text, expected);
    return false;
}

bool
sk_args_get_number(const sk_args_t *args, sk_option_e option, int64_t *number)
{
    const char *text = args->options[option];
    uint64_t value = (uint64_t) *number;

    if (text != nullptr && !sk_text_parse_number(sk_text_from_string(text), INT64_MAX, &value)) {
        return reject_option_value(args, option, "a whole number");
    }
    *number = (int64_t) value;
    return true;
}

bool
sk_args_get_duration(const sk_args_t *args, sk_option_e option, int64_t *duration_ms)
{
    const char *text = args->options[option];

    return text == nullptr || sk_duration_parse(sk_text_from_string(text), duration_ms) ||
           reject_option_value(args, option, "a duration, such as 30s or 1h30m");
}
