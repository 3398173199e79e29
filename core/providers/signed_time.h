/* The replay protection of providers that sign a timestamp. */
#ifndef SK_CORE_PROVIDERS_SIGNED_TIME_H
#define SK_CORE_PROVIDERS_SIGNED_TIME_H

#include "core/providers/provider.h"

#define SK_TOLERANCE_PARAMETER {"tolerance=", "tolerance=TIME", SK_PARAMETER_DURATION, false}

/* Stores the value of tolerance=. Returns null or a static error message. */
[[nodiscard]] const char *sk_signed_time_set_tolerance(int64_t *tolerance_ms,
                                                       sk_provider_value_t value);

/*
 * Returns null if `timestamp`, in decimal seconds, is within `tolerance_ms` of the request's
 * arrival; otherwise a static error message. A tolerance of zero selects the default.
 */
[[nodiscard]] const char *sk_signed_time_check(const sk_provider_request_t *request,
                                               sk_text_t timestamp, int64_t tolerance_ms);

#endif
