/* Uses GLib, because the C library selects a zone only through the process's environment. */
#include "worker/operations/zoned_time.h"

#include <glib.h>
#include <stdio.h>

#include "core/base/text.h"
#include "core/base/time_format.h"

constexpr int PART_SIZE = 64;

/* GLib also accepts paths and POSIX rules. An abbreviation such as CST is ambiguous. */
static bool
is_zone_name(const char *name)
{
    return strcmp(name, "UTC") == 0 ||
           (g_ascii_isupper(name[0]) && strchr(name, '/') != nullptr &&
            name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/_+-")] == '\0');
}

static int64_t
get_offset_ms(GTimeZone *zone, int64_t time_ms)
{
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time_ms / SK_SECOND_MS);

    return g_time_zone_get_offset(zone, interval) * SK_SECOND_MS;
}

/* Tries the offsets that apply a day before and a day after `local_ms`. */
static const char *
convert_to_utc(GTimeZone *zone, int64_t local_ms, int64_t *time_ms)
{
    int64_t before_ms = get_offset_ms(zone, local_ms - SK_DAY_MS);
    int64_t after_ms = get_offset_ms(zone, local_ms + SK_DAY_MS);
    bool is_before = get_offset_ms(zone, local_ms - before_ms) == before_ms;
    bool is_after = get_offset_ms(zone, local_ms - after_ms) == after_ms;

    if (!is_before && !is_after) {
        return "does not exist, because daylight saving skips it";
    }
    if (is_before && is_after && before_ms != after_ms) {
        return "occurs twice, because daylight saving repeats it, so it needs a UTC offset";
    }
    *time_ms = local_ms - (is_before ? before_ms : after_ms);
    return *time_ms > 0 && *time_ms <= SK_TIME_MAX_MS ? nullptr
                                                      : "is not between the years 1970 and 9999";
}

const char *
sk_parse_zoned_time(sk_text_t text, int64_t *time_ms)
{
    const char *space = text.len > 0 ? memrchr(text.data, ' ', text.len) : nullptr;
    size_t local_len = space != nullptr ? (size_t) (space - text.data) : 0;
    char name[PART_SIZE];
    char local[PART_SIZE];
    char local_as_utc[PART_SIZE + 1];
    int64_t local_ms = 0;

    if (space == nullptr ||
        !sk_text_copy_plain(name, sizeof(name), (sk_text_t){space + 1, text.len - local_len - 1}) ||
        !g_ascii_isalpha(name[0]) || name[1] == '\0' ||
        !sk_text_copy_plain(local, sizeof(local), (sk_text_t){text.data, local_len})) {
        return sk_time_parse(text, time_ms);
    }
    if (sk_time_parse(sk_text_from_string(local), &local_ms) == nullptr) {
        return "has both a UTC offset and a zone";
    }
    snprintf(local_as_utc, sizeof(local_as_utc), "%sZ", local);
    const char *reason = sk_time_parse(sk_text_from_string(local_as_utc), &local_ms);
    if (reason != nullptr) {
        return reason;
    }
    GTimeZone *zone = is_zone_name(name) ? g_time_zone_new_identifier(name) : nullptr;
    if (zone == nullptr) {
        return "does not end in the name of a time zone that this machine's tzdata has";
    }
    reason = convert_to_utc(zone, local_ms, time_ms);
    g_time_zone_unref(zone);
    return reason;
}
