/* The table of payment providers. */
#include "core/providers/provider.h"

#include <openssl/sha.h>

#include "core/base/text.h"

extern const sk_provider_t sk_standard_provider, sk_stripe_provider, sk_alipay_provider,
    sk_wechat_provider;

static const sk_provider_t *const providers[] = {
    &sk_standard_provider,
    &sk_stripe_provider,
    &sk_alipay_provider,
    &sk_wechat_provider,
};

const sk_provider_t *
sk_provider_find(sk_text_t name)
{
    for (size_t i = 0; i < SK_COUNT(providers); i++) {
        if (sk_text_equals_string(name, providers[i]->name)) {
            return providers[i];
        }
    }
    return nullptr;
}

/* Names the payment by a digest of the body and the message's id, so that a retry is recognized. */
static void
derive_payment_id(const sk_provider_t *provider, const sk_provider_request_t *request,
                  sk_notification_t *notification)
{
    sk_text_t message_id = provider->message_id_header != nullptr
                               ? request->get_header(request->context, provider->message_id_header)
                               : (sk_text_t){};
    unsigned char part_digests[2][SHA256_DIGEST_LENGTH];
    unsigned char digest[SHA256_DIGEST_LENGTH];
    sk_buf_t name = SK_BUF_ON(notification->payment);

    SHA256((const unsigned char *) message_id.data, message_id.len, part_digests[0]);
    SHA256((const unsigned char *) request->body.data, request->body.len, part_digests[1]);
    SHA256((const unsigned char *) part_digests, sizeof(part_digests), digest);
    sk_buf_add_string(&name, "sha256:");
    sk_text_add_hex(&name, digest, sizeof(digest));
    sk_buf_add(&name, "", 1);
}

sk_outcome_e
sk_provider_read_notification(const sk_provider_t *provider, void *state,
                              const sk_provider_request_t *request, sk_notification_t *notification,
                              const char **detail)
{
    *notification = (sk_notification_t){.received_at_ms = request->received_at_ms};
    (void) sk_text_copy_plain(notification->provider, sizeof(notification->provider),
                              sk_text_from_string(provider->name));
    *detail = nullptr;

    sk_outcome_e outcome = provider->verify_and_parse(state, request, notification, detail);
    if (outcome == SK_ACCEPTED && notification->payment[0] == '\0') {
        derive_payment_id(provider, request, notification);
    }
    return outcome;
}
