/* The parts common to providers that sign a timestamp and a JSON body with HMAC-SHA256. */
#ifndef SK_CORE_PROVIDERS_HMAC_SCHEME_H
#define SK_CORE_PROVIDERS_HMAC_SCHEME_H

#include "core/base/mac.h"
#include "core/providers/provider.h"

typedef struct {
    sk_keyring_t keyring;
    int64_t tolerance_ms; /* zero for the default */
} sk_hmac_state_t;

/*
 * Returns null if one of the concatenated `signatures` signs the concatenation of `parts`, and the
 * signed `timestamp` is within the tolerance. Otherwise returns a static error message.
 */
[[nodiscard]] const char *sk_hmac_authenticate(const sk_hmac_state_t *state,
                                               const sk_provider_request_t *request,
                                               const sk_text_t *parts, size_t part_count,
                                               sk_text_t signatures, sk_text_t timestamp);

/* Implements the member `write_response` of sk_provider_t. */
void sk_hmac_write_response(sk_outcome_e outcome, const char *detail,
                            sk_provider_response_t *response);

#endif
