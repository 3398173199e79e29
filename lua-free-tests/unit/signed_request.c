/* Signs payment notifications, and passes them to a provider. */
#include "lua-free-tests/unit/signed_request.h"

#include <assert.h>
#include <openssl/hmac.h>
#include <stdlib.h>

#include "core/base/mac.h"
#include "core/base/text.h"
#include "lua-free-tests/unit/samples.h"

signed_request_t
create_signed_request(const char *provider, const char *timestamp, sk_text_t body, sk_buf_t *header)
{
    bool is_stripe = strcmp(provider, "stripe") == 0;
    const char *secret = is_stripe ? SAMPLE_SECRET : SAMPLE_SECRET_DECODED;
    unsigned char signature[SK_MAC_SIZE];
    unsigned char base64[2 * SK_MAC_SIZE];

    sk_buf_clear(header);
    sk_buf_printf(header, "%s%s.", is_stripe ? "" : "msg_1.", timestamp);
    sk_buf_add(header, body.data, body.len);
    HMAC(EVP_sha256(), secret, (int) strlen(secret), (const unsigned char *) header->data,
         header->len, signature, nullptr);
    sk_buf_clear(header);
    if (is_stripe) {
        sk_buf_printf(header, "t=%s,v1=", timestamp);
        sk_text_add_hex(header, signature, sizeof(signature));
        return (signed_request_t){{sk_buf_get_text(header)}, body};
    }
    EVP_EncodeBlock(base64, signature, sizeof(signature));
    sk_buf_printf(header, "v1,%s", base64);
    return (signed_request_t){
        {sk_text_from_string("msg_1"), sk_text_from_string(timestamp), sk_buf_get_text(header)},
        body};
}

static sk_text_t
get_header(const void *context, const char *name)
{
    static const char *const names[] = {"webhook-id", "webhook-timestamp", "webhook-signature"};
    const signed_request_t *request = context;

    for (size_t i = 0; i < SK_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            return request->headers[i];
        }
    }
    return strcmp(name, "stripe-signature") == 0 ? request->headers[0] : (sk_text_t){};
}

sk_outcome_e
read_signed_request(const char *provider_name, const signed_request_t *request,
                    sk_notification_t *notification)
{
    static const char *const secrets[] = {"whsec_YW5vdGhlciBrZXksIHdoaWNoIHNpZ25zIG5vdGhpbmc=",
                                          SAMPLE_SECRET};
    const sk_provider_t *provider = sk_provider_find(sk_text_from_string(provider_name));
    sk_provider_request_t input = {request->body, SAMPLE_NOW_MS, get_header, request};
    void *state = calloc(1, provider->state_size);
    const char *detail;

    for (size_t i = 0; i < SK_COUNT(secrets); i++) {
        detail = provider->configure(
            state, 0, (sk_provider_value_t){.text = sk_text_from_string(secrets[i])});
        assert(detail == nullptr);
    }
    sk_outcome_e outcome =
        sk_provider_read_notification(provider, state, &input, notification, &detail);
    provider->free_state(state);
    free(state);
    return outcome;
}
