#include "worker/operations/setting_values.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>

#include "core/base/text.h"
#include "core/base/time_format.h"
#include "core/model/money.h"
#include "core/model/order.h"
#include "worker/operations/claim_condition.h"
#include "worker/operations/display_text.h"
#include "worker/operations/zoned_time.h"
#include "worker/runtime/log.h"

constexpr int EXAMPLE_PRICE = 123450;
constexpr int64_t OFFSET_MAX_MS = 365 * SK_DAY_MS;

bool
sk_reject_value(sk_text_t text, const char *reason)
{
    return sk_fail("\"%s\" %s", sk_sanitize_for_display(text).text, reason);
}

bool
sk_parse_count(sk_text_t text, int64_t min, int64_t max, int64_t *count)
{
    uint64_t number = 0;

    if (!sk_text_parse_number(text, (uint64_t) max, &number) || number < (uint64_t) min) {
        return sk_fail("\"%s\" is not a whole number from %" PRId64 " to %" PRId64,
                       sk_sanitize_for_display(text).text, min, max);
    }
    *count = (int64_t) number;
    return true;
}

bool
sk_parse_price(sk_text_t text, const char *currency, int64_t *price)
{
    int decimals = sk_currency_get_decimals(sk_text_from_string(currency));

    if (decimals < 0) {
        return sk_fail("this release does not know the decimals of %s", currency);
    }
    const char *reason = sk_money_parse(text, decimals, SK_PRICE_MAX, price);
    return reason == nullptr ||
           sk_fail("\"%s\" %s; write %s like %s", sk_sanitize_for_display(text).text, reason,
                   currency, sk_money_format(EXAMPLE_PRICE, decimals).text);
}

bool
sk_parse_plain_text(sk_text_t text, char *out, size_t size)
{
    return sk_text_copy_plain(out, size, text) ||
           sk_fail("\"%s\" is not 1 to %zu bytes of UTF-8 without control characters",
                   sk_sanitize_for_display(text).text, size - 1);
}

static bool
parse_duration(sk_text_t text, int64_t min_ms, int64_t max_ms, int64_t *duration_ms)
{
    if (!sk_duration_parse(text, duration_ms)) {
        return sk_reject_value(text, "is not a duration, such as 90s, 15m or 1h30m");
    }
    return (*duration_ms >= min_ms && *duration_ms <= max_ms) ||
           sk_fail("\"%s\" is not between %s and %s", sk_sanitize_for_display(text).text,
                   sk_duration_format(min_ms).text, sk_duration_format(max_ms).text);
}

static bool
parse_time(sk_text_t text, int64_t now_ms, int64_t *time_ms)
{
    if (sk_text_equals_string(text, "now")) {
        *time_ms = now_ms;
        return true;
    }
    const char *reason = sk_parse_zoned_time(text, time_ms);
    return reason == nullptr ||
           sk_fail("\"%s\" %s; write it like 2030-11-11T20:00+08:00, with Z for UTC, or like "
                   "2030-07-01 10:00 Europe/Berlin",
                   sk_sanitize_for_display(text).text, reason);
}

static bool
parse_sale_time(sk_text_t text, int64_t now_ms, int64_t starts_at_ms, int64_t *time_ms)
{
    int64_t offset_ms = 0;

    if (!sk_text_skip_prefix(&text, "+")) {
        return parse_time(text, now_ms, time_ms) ||
               sk_fail("%s; or write +30s or +24h for a time after the start", sk_get_error());
    }
    if (!parse_duration(text, 1, OFFSET_MAX_MS, &offset_ms)) {
        return false;
    }
    *time_ms = starts_at_ms + offset_ms;
    return *time_ms <= SK_TIME_MAX_MS || sk_reject_value(text, "ends after the year 9999");
}

/* Accepts either case, and stores upper case. */
static bool
parse_currency(sk_text_t text, char *out, size_t size)
{
    bool is_valid = sk_text_copy_plain(out, size, text);

    for (size_t i = 0; is_valid && i < text.len; i++) {
        out[i] = (char) toupper((unsigned char) out[i]);
    }
    return (is_valid && sk_currency_get_decimals(sk_text_from_string(out)) >= 0) ||
           sk_reject_value(text, "is not an ISO 4217 code, such as USD, EUR, CNY or JPY");
}

static bool
has_only_known_placeholders(const char *url_template)
{
    sk_sale_t sale = {};
    sk_buf_t example = {};

    bool is_valid =
        sk_text_copy_plain(sale.pay_url, sizeof(sale.pay_url), sk_text_from_string(url_template)) &&
        sk_order_format_pay_url(&(sk_order_t){}, &sale, &example);
    sk_buf_free(&example);
    return is_valid;
}

/* The host must be literal, so that no placeholder can redirect a buyer. Empty text is no URL. */
static bool
parse_url_template(sk_text_t text, char *out, size_t size)
{
    sk_text_t rest = text;

    out[0] = '\0';
    if (text.len == 0) {
        return true;
    }
    if (!sk_parse_plain_text(text, out, size)) {
        return false;
    }
    if (!sk_text_skip_prefix(&rest, "https://") && !sk_text_skip_prefix(&rest, "http://")) {
        return sk_reject_value(text, "does not start with https:// or http://");
    }
    const char *host = out + (text.len - rest.len);
    size_t host_len = strcspn(host, "/?#");
    if (host_len == 0 || strcspn(host, "@{") < host_len) {
        return sk_reject_value(text, "needs a host name, with no user or placeholder in it");
    }
    if (strpbrk(out, " \"<>\\") != nullptr) {
        return sk_reject_value(text,
                               "has a space, quote, angle bracket or backslash; percent-encode it");
    }
    return has_only_known_placeholders(out) ||
           sk_reject_value(text, "has a placeholder that is none of " SK_PAY_URL_PLACEHOLDERS);
}

static bool
parse_number_setting(const sk_setting_t *setting, sk_text_t text, int64_t now_ms, int64_t *number)
{
    const char *keyword = setting->zero_keyword;

    if (keyword != nullptr && sk_text_equals_string(text, keyword)) {
        *number = 0;
        return true;
    }
    if (setting->type == SK_SETTING_TIME) {
        return parse_time(text, now_ms, number);
    }
    bool is_valid = setting->type == SK_SETTING_DURATION
                        ? parse_duration(text, setting->min, setting->max, number)
                        : sk_parse_count(text, setting->min, setting->max, number);
    return is_valid || (keyword != nullptr && sk_fail("%s, or %s", sk_get_error(), keyword));
}

bool
sk_parse_setting(const sk_setting_t *setting, sk_text_t text, int64_t now_ms,
                 sk_sale_config_t *config)
{
    char *string = (char *) config + setting->offset;
    int64_t number = 0;
    bool is_valid;

    assert(setting->column != nullptr);
    switch (setting->type) {
    case SK_SETTING_TEXT:
        return sk_parse_plain_text(text, string, setting->size);
    case SK_SETTING_CURRENCY:
        return parse_currency(text, string, setting->size);
    case SK_SETTING_CLAIM_CONDITION:
        return sk_parse_claim_condition(text, string, setting->size);
    case SK_SETTING_URL_TEMPLATE:
        return parse_url_template(text, string, setting->size);
    case SK_SETTING_BOOLEAN:
        number = sk_setting_find_choice(setting, text);
        is_valid = number >= 0 || sk_reject_value(text, "is neither true nor false");
        break;
    case SK_SETTING_CHOICE:
        number = sk_setting_find_choice(setting, text);
        is_valid = number >= 0 || sk_fail("\"%s\" is not one of its values: %s",
                                          sk_sanitize_for_display(text).text, setting->help);
        break;
    case SK_SETTING_SALE_TIME:
        is_valid = parse_sale_time(text, now_ms, config->record.starts_at_ms, &number);
        break;
    default:
        is_valid = parse_number_setting(setting, text, now_ms, &number);
    }
    if (is_valid) {
        sk_setting_set_number(setting, config, number);
    }
    return is_valid;
}
