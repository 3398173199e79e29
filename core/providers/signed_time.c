/* Compares a signed timestamp with the time of arrival. */
#include "core/providers/signed_time.h"

#include <stdlib.h>

#include "core/base/text.h"

constexpr int TOLERANCE_DEFAULT_MS = 300000;
constexpr int TOLERANCE_MIN_MS = 1000;

const char *
sk_signed_time_set_tolerance(int64_t *tolerance_ms, sk_provider_value_t value)
{
    *tolerance_ms = value.duration_ms;
    return value.duration_ms >= TOLERANCE_MIN_MS ? nullptr : "expected tolerance=TIME from 1s";
}

const char *
sk_signed_time_check(const sk_provider_request_t *request, sk_text_t timestamp,
                     int64_t tolerance_ms)
{
    uint64_t signed_at_s;
    bool is_recent = sk_text_parse_number(timestamp, SK_TIME_MAX_MS / 1000, &signed_at_s) &&
                     llabs(request->received_at_ms / 1000 - (int64_t) signed_at_s) * 1000 <=
                         (tolerance_ms != 0 ? tolerance_ms : TOLERANCE_DEFAULT_MS);

    return is_recent ? nullptr : "the signed timestamp is outside the tolerance";
}
