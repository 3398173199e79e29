#include "worker/operations/sale_settings.h"

#include <assert.h>

#include "core/base/text.h"
#include "core/base/time_format.h"

/* The payment window plus the grace period must fit RabbitMQ's 32-bit message TTL. */
constexpr int64_t DURATION_MAX_MS = 20 * SK_DAY_MS;

#define STORED_IN(column_name, member)                                                             \
    .column = column_name, .offset = offsetof(sk_sale_config_t, member),                           \
    .size = sizeof((sk_sale_config_t){}.member)

static const char *const allocation_choices[] = {[SK_ALLOCATION_INSTANT] = "instant",
                                                 [SK_ALLOCATION_QUEUE] = "queue",
                                                 [SK_ALLOCATION_DRAW] = "draw",
                                                 nullptr};
static const char *const boolean_choices[] = {"false", "true", nullptr};
static const char *const randomness_choices[] = {"none", "external", nullptr};

/* clang-format off */
const sk_setting_t sk_sale_settings[] = {
    {"currency", "currency", SK_SETTING_CURRENCY, STORED_IN("currency", record.currency),
     .is_required = true, .is_immutable = true,
     .value_name = "CODE", .help = "ISO 4217 code, such as USD"},

    {"price", "price", SK_SETTING_PRICE,
     .value_name = "PRICE", .help = "price of a unit, such as 99.00"},

    {"stock", "stock", SK_SETTING_STOCK,
     .value_name = "N", .help = "all units of a one-item sale, sold ones included"},

    {"rename-item", "rename_item", SK_SETTING_ITEM_RENAME,
     .value_name = "NAME=NEW", .help = "give an item another name; repeatable"},

    {"item", "items", SK_SETTING_ITEMS,
     .value_name = "NAME=N[@PRICE]", .help = "an item, its stock and its own price; repeatable"},

    {"item-limit", "item_limit", SK_SETTING_ITEM_LIMIT,
     .value_name = "NAME=N|none", .help = "units of that item in one order; repeatable"},

    {"item-group", "item_group", SK_SETTING_ITEM_GROUP,
     .value_name = "NAME=GROUP", .help = "an item's group, such as its colour; repeatable"},

    {"remove-item", "remove_item", SK_SETTING_ITEM_REMOVAL,
     .value_name = "NAME", .help = "remove an item that has no orders; repeatable"},

    {"title", "title", SK_SETTING_TEXT, STORED_IN("title", record.title),
     .default_help = "the sale's name",
     .value_name = "TEXT", .help = "what buyers see"},

    {"starts", "starts", SK_SETTING_TIME, STORED_IN("starts_at", record.starts_at_ms),
     .is_required = true, .label = "Starts",
     .value_name = "TIME", .help = "now, or a time such as 2030-11-11T20:00+08:00"},

    {"ends", "ends", SK_SETTING_TIME, STORED_IN("ends_at", record.ends_at_ms),
     .default_value = "never", .zero_keyword = "never", .label = "Ends",
     .value_name = "TIME", .help = "a time, or never"},

    {"hidden", "hidden", SK_SETTING_BOOLEAN, STORED_IN("hidden", record.hidden),
     .default_value = "false", .choices = boolean_choices, .label = "Hidden",
     .help = "hide it until it starts or is published"},

    {"test", "test", SK_SETTING_BOOLEAN, STORED_IN("test", test),
     .default_value = "false", .choices = boolean_choices, .is_immutable = true,
     .help = "allow deleting it with its payments"},

    {"allocation", "allocation", SK_SETTING_CHOICE, STORED_IN("allocation", record.allocation),
     .default_value = "instant", .choices = allocation_choices, .is_immutable = true,
     .label = "Mode", .value_name = "MODE", .help = "instant, queue or draw"},

    {"draw-at", "draw_at", SK_SETTING_SALE_TIME, STORED_IN("draw_at", record.draw.at_ms),
     .value_name = "TIME", .help = "the end of entry, or +DURATION after the start"},

    {"draw-randomness", "draw_randomness", SK_SETTING_CHOICE,
     STORED_IN("draw_randomness", record.draw.is_external),
     .default_value = "none", .choices = randomness_choices, .is_immutable = true,
     .value_name = "KIND", .help = "none, or external to wait for `sale draw`"},

    {"eligible", "eligible", SK_SETTING_CLAIM_CONDITION, STORED_IN("eligible", record.eligible),
     .value_name = "CLAIM=VALUE", .help = "admit only buyers whose JWT has this claim"},

    {"early-access", "early_access", SK_SETTING_CLAIM_CONDITION,
     STORED_IN("early_access", record.early_access),
     .value_name = "CLAIM=VALUE", .help = "the claim of buyers who may order early"},

    {"early-starts", "early_starts", SK_SETTING_TIME,
     STORED_IN("early_starts_at", record.early_starts_at_ms),
     .default_value = "never", .zero_keyword = "never",
     .value_name = "TIME", .help = "the start for those buyers"},

    {"max-quantity", "max_quantity", SK_SETTING_COUNT,
     STORED_IN("max_quantity", record.max_quantity),
     .default_value = "1", .min = 1, .max = SK_QUANTITY_MAX,
     .value_name = "N", .help = "units in one order"},

    {"max-lines", "max_lines", SK_SETTING_COUNT, STORED_IN("max_lines", record.max_lines),
     .default_value = "1", .min = 1, .max = SK_ORDER_LINES_MAX,
     .value_name = "N", .help = "different items in one order"},

    {"max-units", "max_units", SK_SETTING_COUNT, STORED_IN("max_units", record.max_units),
     .default_value = "off", .zero_keyword = "off", .min = 1, .max = SK_QUANTITY_MAX,
     .is_zero_null = true,
     .value_name = "N|off", .help = "a buyer's units over several orders"},

    {"max-attempts", "max_attempts", SK_SETTING_COUNT,
     STORED_IN("max_attempts", record.max_attempts),
     .default_value = "2", .min = 1, .max = SK_ATTEMPTS_MAX,
     .value_name = "N", .help = "successive orders that a buyer may place"},

    {"gate", "gate", SK_SETTING_COUNT, STORED_IN("gate", record.gate),
     .default_value = "5", .zero_keyword = "off", .min = 1, .max = SK_GATE_MAX,
     .value_name = "N|off", .help = "tokens, or slots in a queue, per unit"},

    {"token-ttl", "token_ttl", SK_SETTING_DURATION, STORED_IN("token_ttl_ms", record.token_ttl_ms),
     .default_value = "2m", .min = 1, .max = DURATION_MAX_MS,
     .value_name = "DURATION", .help = "how long a token is valid"},

    {"pay-within", "pay_within", SK_SETTING_DURATION, STORED_IN("pay_within_ms", pay_within_ms),
     .default_value = "15m", .min = 1, .max = DURATION_MAX_MS,
     .value_name = "DURATION", .help = "the payment window"},

    {"grace", "grace", SK_SETTING_DURATION, STORED_IN("grace_ms", grace_ms),
     .default_help = "window / 3", .min = 0, .max = DURATION_MAX_MS,
     .value_name = "DURATION", .help = "extra time for a payment notification"},

    {"pay-url", "pay_url", SK_SETTING_URL_TEMPLATE, STORED_IN("pay_url", record.pay_url),
     .label = "Pay URL",
     .value_name = "URL", .help = "the checkout, with placeholders such as {id}"},
};
/* clang-format on */

const size_t sk_setting_count = SK_COUNT(sk_sale_settings);
static_assert(SK_COUNT(sk_sale_settings) <= SK_SETTINGS_MAX);

static bool
is_string_setting(const sk_setting_t *setting)
{
    return setting->type < SK_SETTING_COUNT;
}

static bool
is_time_setting(const sk_setting_t *setting)
{
    return setting->type == SK_SETTING_TIME || setting->type == SK_SETTING_SALE_TIME;
}

static const void *
get_member(const sk_setting_t *setting, const sk_sale_config_t *config)
{
    assert(setting->column != nullptr);
    return (const char *) config + setting->offset;
}

static int64_t
get_number(const sk_setting_t *setting, const sk_sale_config_t *config)
{
    const void *member = get_member(setting, config);

    return setting->size == sizeof(uint32_t) ? *(const uint32_t *) member
                                             : *(const int64_t *) member;
}

const sk_setting_t *
sk_setting_find(sk_text_t key)
{
    for (size_t i = 0; i < sk_setting_count; i++) {
        if (sk_text_equals_string(key, sk_sale_settings[i].key)) {
            return &sk_sale_settings[i];
        }
    }
    return nullptr;
}

int
sk_setting_find_choice(const sk_setting_t *setting, sk_text_t text)
{
    for (int i = 0; setting->choices[i] != nullptr; i++) {
        if (sk_text_equals_string(text, setting->choices[i])) {
            return i;
        }
    }
    return -1;
}

void
sk_setting_set_number(const sk_setting_t *setting, sk_sale_config_t *config, int64_t number)
{
    void *member = (char *) config + setting->offset;

    if (setting->size == sizeof(uint32_t)) {
        assert(number >= 0 && number <= UINT32_MAX);
        *(uint32_t *) member = (uint32_t) number;
    } else {
        assert(setting->size == sizeof(int64_t));
        *(int64_t *) member = number;
    }
}

bool
sk_setting_is_empty(const sk_setting_t *setting, const sk_sale_config_t *config)
{
    return is_string_setting(setting)
               ? *(const char *) get_member(setting, config) == '\0'
               : is_time_setting(setting) && get_number(setting, config) == 0;
}

void
sk_setting_format_value(const sk_setting_t *setting, const sk_sale_config_t *config, sk_buf_t *out)
{
    if (is_string_setting(setting)) {
        const char *string = get_member(setting, config);
        sk_buf_add_string(out, string[0] != '\0' ? string : "none");
        return;
    }
    int64_t number = get_number(setting, config);
    if (number == 0 && setting->zero_keyword != nullptr) {
        sk_buf_add_string(out, setting->zero_keyword);
    } else if (is_time_setting(setting)) {
        char time[SK_TIME_SIZE];
        sk_text_format_time(time, number);
        sk_buf_add_string(out, time);
    } else if (setting->choices != nullptr) {
        sk_buf_add_string(out, setting->choices[number]);
    } else if (setting->type == SK_SETTING_DURATION) {
        sk_buf_add_string(out, sk_duration_format(number).text);
    } else {
        sk_buf_add_decimal(out, number);
    }
}

void
sk_sale_settings_write_members(sk_json_t *json, const sk_sale_config_t *config)
{
    for (size_t i = 0; i < sk_setting_count; i++) {
        const sk_setting_t *setting = &sk_sale_settings[i];
        if (setting->column == nullptr) {
            continue;
        }
        if (is_string_setting(setting)) {
            const char *string = get_member(setting, config);
            sk_json_write_string(json, setting->column, string[0] != '\0' ? string : nullptr);
        } else if (is_time_setting(setting)) {
            sk_json_write_time(json, setting->column, get_number(setting, config));
        } else if (setting->type == SK_SETTING_CHOICE) {
            sk_json_write_string(json, setting->column,
                                 setting->choices[get_number(setting, config)]);
        } else if (setting->type == SK_SETTING_BOOLEAN) {
            sk_json_write_bool(json, setting->column, get_number(setting, config) != 0);
        } else if (setting->is_zero_null) {
            sk_json_write_nonzero(json, setting->column, get_number(setting, config));
        } else {
            sk_json_write_number(json, setting->column, get_number(setting, config));
        }
    }
}

void
sk_sale_settings_read_columns(const PGresult *result, sk_sale_config_t *config)
{
    for (size_t i = 0; i < sk_setting_count; i++) {
        const sk_setting_t *setting = &sk_sale_settings[i];
        if (setting->column == nullptr) {
            continue;
        }
        if (is_string_setting(setting)) {
            sk_db_copy_string(result, 0, setting->column, (char *) config + setting->offset,
                              setting->size);
        } else if (setting->type == SK_SETTING_CHOICE) {
            sk_setting_set_number(
                setting, config,
                sk_setting_find_choice(setting, sk_db_get_text(result, 0, setting->column)));
        } else {
            sk_setting_set_number(setting, config, sk_db_get_number(result, 0, setting->column));
        }
    }
}
