/* Parses and formats times and durations. */
#include "core/base/time_format.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "core/base/text.h"

static const struct {
    const char *name;
    int64_t length_ms;
} units[] = {
    {"d", SK_DAY_MS}, {"h", SK_HOUR_MS}, {"m", SK_MINUTE_MS}, {"s", SK_SECOND_MS}, {"ms", 1},
};

/* Consumes up to `max_len` digits from `rest`, or non-digits if `digits` is false. */
static sk_text_t
read_span(sk_text_t *rest, bool digits, size_t max_len)
{
    sk_text_t span = {rest->data, 0};

    while (span.len < rest->len && span.len < max_len &&
           (span.data[span.len] >= '0' && span.data[span.len] <= '9') == digits) {
        span.len++;
    }
    if (span.len > 0) {
        *rest = (sk_text_t){rest->data + span.len, rest->len - span.len};
    }
    return span;
}

bool
sk_duration_parse(sk_text_t text, int64_t *duration_ms)
{
    int64_t total_ms = 0;
    sk_text_t rest = sk_text_equals_string(text, "0") ? sk_text_from_string("0s") : text;

    for (size_t unit = 0; rest.len > 0; unit++) {
        uint64_t count;
        if (!sk_text_parse_number(read_span(&rest, true, SIZE_MAX), UINT32_MAX, &count)) {
            return false;
        }
        sk_text_t name = read_span(&rest, false, SIZE_MAX);
        while (unit < SK_COUNT(units) && !sk_text_equals_string(name, units[unit].name)) {
            unit++;
        }
        if (unit == SK_COUNT(units)) {
            return false;
        }
        total_ms += (int64_t) count * units[unit].length_ms;
    }
    *duration_ms = total_ms;
    return text.len > 0;
}

sk_duration_text_t
sk_duration_format(int64_t duration_ms)
{
    sk_duration_text_t out = {"0s"};
    size_t len = 0;

    for (size_t unit = 0; unit < SK_COUNT(units); unit++) {
        if (duration_ms >= units[unit].length_ms) {
            len += (size_t) snprintf(out.text + len, sizeof(out.text) - len, "%" PRId64 "%s",
                                     duration_ms / units[unit].length_ms, units[unit].name);
            duration_ms %= units[unit].length_ms;
        }
    }
    return out;
}

[[nodiscard]] static bool
read_field(sk_text_t *rest, size_t width, int *field)
{
    uint64_t number = 0;
    sk_text_t digits = read_span(rest, true, width);
    bool valid = digits.len == width && sk_text_parse_number(digits, INT32_MAX, &number);

    *field = (int) number;
    return valid;
}

[[nodiscard]] static bool
read_date(sk_text_t *rest, struct tm *parts)
{
    bool valid = read_field(rest, 4, &parts->tm_year) && sk_text_skip_prefix(rest, "-") &&
                 read_field(rest, 2, &parts->tm_mon) && sk_text_skip_prefix(rest, "-") &&
                 read_field(rest, 2, &parts->tm_mday);

    parts->tm_year -= 1900;
    parts->tm_mon -= 1;
    return valid;
}

[[nodiscard]] static bool
read_time_of_day(sk_text_t *rest, struct tm *parts, int *fraction_ms)
{
    if (!read_field(rest, 2, &parts->tm_hour) || !sk_text_skip_prefix(rest, ":") ||
        !read_field(rest, 2, &parts->tm_min)) {
        return false;
    }
    if (!sk_text_skip_prefix(rest, ":")) {
        return true;
    }
    if (!read_field(rest, 2, &parts->tm_sec)) {
        return false;
    }
    if (!sk_text_skip_prefix(rest, ".")) {
        return true;
    }
    sk_text_t digits = read_span(rest, true, SIZE_MAX);
    for (size_t i = 0; i < 3; i++) {
        *fraction_ms = *fraction_ms * 10 + (i < digits.len ? digits.data[i] - '0' : 0);
    }
    return digits.len > 0;
}

[[nodiscard]] static bool
read_utc_offset(sk_text_t *rest, int64_t *offset_ms)
{
    int hours = 0;
    int minutes = 0;

    sk_text_skip_prefix(rest, " ");
    if (sk_text_skip_prefix(rest, "Z") || sk_text_skip_prefix(rest, "z")) {
        return true;
    }
    bool is_negative = sk_text_skip_prefix(rest, "-");
    if (!(is_negative || sk_text_skip_prefix(rest, "+")) || !read_field(rest, 2, &hours)) {
        return false;
    }
    if ((sk_text_skip_prefix(rest, ":") || rest->len > 0) && !read_field(rest, 2, &minutes)) {
        return false;
    }
    *offset_ms = (is_negative ? -1 : 1) * (hours * SK_HOUR_MS + minutes * SK_MINUTE_MS);
    return hours < 24 && minutes < 60;
}

const char *
sk_time_parse(sk_text_t text, int64_t *time_ms)
{
    struct tm parsed = {};
    int fraction_ms = 0;
    int64_t offset_ms = 0;

    if (!read_date(&text, &parsed) ||
        !(sk_text_skip_prefix(&text, "T") || sk_text_skip_prefix(&text, "t") ||
          sk_text_skip_prefix(&text, " ")) ||
        !read_time_of_day(&text, &parsed, &fraction_ms)) {
        return "is not a date with a time of day";
    }
    if (text.len == 0) {
        return "has no UTC offset";
    }
    if (!read_utc_offset(&text, &offset_ms) || text.len > 0) {
        return "does not end in a UTC offset";
    }

    /* timegm normalizes out-of-range fields, so a changed field means an invalid date. */
    struct tm normalized = parsed;
    int64_t result_ms = (int64_t) timegm(&normalized) * SK_SECOND_MS + fraction_ms - offset_ms;
    if (normalized.tm_mon != parsed.tm_mon || normalized.tm_mday != parsed.tm_mday ||
        normalized.tm_hour != parsed.tm_hour || normalized.tm_min != parsed.tm_min) {
        return "is not on the calendar or the clock";
    }
    if (result_ms <= 0 || result_ms > SK_TIME_MAX_MS) {
        return "is not between the years 1970 and 9999";
    }
    *time_ms = result_ms;
    return nullptr;
}
