#include "worker/operations/buyer_token.h"

#include "core/auth/jwt.h"
#include "core/base/text.h"
#include "core/model/order.h"

bool
sk_sign_buyer_token(const sk_buyer_token_request_t *request, sk_buf_t *token, sk_error_t *error)
{
    char buyer[SK_BUYER_MAX + 1];
    sk_text_t secret = request->secret;
    sk_keyring_t keyring = {};

    if (!sk_text_copy_plain(buyer, sizeof(buyer), sk_text_from_string(request->buyer))) {
        return sk_error_set(error, SK_ERROR_INVALID_INPUT, "buyer",
                            "a buyer is 1 to %d bytes of UTF-8, with no control characters",
                            SK_BUYER_MAX);
    }
    const char *reason = sk_text_skip_prefix(&secret, "-----BEGIN")
                             ? "it is a PEM key, and this command signs only with HS256"
                             : sk_keyring_add_text(&keyring, secret);
    if (reason == nullptr && !sk_jwt_sign(&keyring.keys[0], buyer, request->expires_at_ms,
                                          request->issuer, request->audience, token)) {
        reason = "signing failed";
    }
    sk_keyring_free(&keyring);
    return reason == nullptr || sk_error_set(error, SK_ERROR_INVALID_INPUT, "secret",
                                             "the key cannot be used: %s", reason);
}
