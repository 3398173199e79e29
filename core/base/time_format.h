/* Times and durations as an operator writes them. No function reads the clock. */
#ifndef SK_CORE_BASE_TIME_FORMAT_H
#define SK_CORE_BASE_TIME_FORMAT_H

#include "core/base/buffer.h"

constexpr int64_t SK_SECOND_MS = 1000;
constexpr int64_t SK_MINUTE_MS = 60 * SK_SECOND_MS;
constexpr int64_t SK_HOUR_MS = 60 * SK_MINUTE_MS;
constexpr int64_t SK_DAY_MS = 24 * SK_HOUR_MS;

typedef struct {
    char text[48];
} sk_duration_text_t;

/* Parses integers with the units d, h, m, s and ms, largest first, as in 1h30m; or a bare 0. */
[[nodiscard]] bool sk_duration_parse(sk_text_t text, int64_t *duration_ms);
sk_duration_text_t sk_duration_format(int64_t duration_ms);

/*
 * Parses an RFC 3339 time after 1970. Also accepts a space for the T, omitted seconds, and an
 * offset written as +08 or +0800. Returns null, or a static phrase that the caller prefixes with
 * the parameter's name and value.
 */
[[nodiscard]] const char *sk_time_parse(sk_text_t text, int64_t *time_ms);

#endif
