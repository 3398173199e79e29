/* Signed payment notifications, for the unit tests and the fuzzer of the providers. */
#ifndef SK_TESTS_SIGNED_REQUEST_H
#define SK_TESTS_SIGNED_REQUEST_H

#include "core/providers/provider.h"

constexpr int SIGNED_HEADERS_MAX = 3;

typedef struct {
    /* standard: webhook-id, webhook-timestamp, webhook-signature. stripe: stripe-signature. */
    sk_text_t headers[SIGNED_HEADERS_MAX];
    sk_text_t body;
} signed_request_t;

/* Signs with SAMPLE_SECRET, using OpenSSL directly. The result borrows `body` and `header`. */
signed_request_t create_signed_request(const char *provider, const char *timestamp, sk_text_t body,
                                       sk_buf_t *header);

/* Passes `request` at SAMPLE_NOW_MS to a provider that has an unrelated key and SAMPLE_SECRET. */
sk_outcome_e read_signed_request(const char *provider_name, const signed_request_t *request,
                                 sk_notification_t *notification);

#endif
