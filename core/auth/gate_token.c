/* Signs and verifies gate tokens. */
#include "core/auth/gate_token.h"

#include "core/model/order.h"
#include "core/base/text.h"
#include "core/base/wire.h"

constexpr int SIGNED_SIZE = 64 + SK_NAME_MAX + SK_BUYER_MAX;

static sk_text_t
encode_claims(sk_buf_t *out, const sk_sale_t *sale, const char *buyer, uint64_t expires_at_ms)
{
    sk_wire_add_text(out, sk_text_from_string("gate"));
    sk_wire_add_number(out, expires_at_ms);
    sk_wire_add_text(out, sk_text_from_string(sale->name));
    sk_wire_add_text(out, sk_text_from_string(buyer));
    return sk_buf_get_text(out);
}

void
sk_gate_token_issue(const sk_keyring_t *keyring, const sk_sale_t *sale, const char *buyer,
                    int64_t expires_at_ms, sk_buf_t *out)
{
    char storage[SIGNED_SIZE];
    sk_buf_t claims = SK_BUF_ON(storage);
    sk_text_t text = encode_claims(&claims, sale, buyer, (uint64_t) expires_at_ms);
    unsigned char signature[SK_MAC_SIZE];

    if (!sk_mac_sign(&keyring->keys[0], &text, 1, signature)) {
        out->failed = true;
        return;
    }
    sk_buf_add_decimal(out, expires_at_ms);
    sk_buf_add_string(out, ".");
    sk_text_add_base64url(out, signature, sizeof(signature));
}

sk_outcome_e
sk_gate_token_verify(const sk_keyring_t *keyring, const sk_sale_t *sale, const char *buyer,
                     sk_text_t token, int64_t now_ms)
{
    char claims_storage[SIGNED_SIZE];
    char signature_storage[4 * SK_MAC_SIZE];
    sk_buf_t claims = SK_BUF_ON(claims_storage);
    sk_buf_t signature = SK_BUF_ON(signature_storage);
    uint64_t expires_at_ms;

    if (!sk_text_parse_number(sk_text_split(&token, '.'), SK_TIME_MAX_MS, &expires_at_ms) ||
        token.len != (SK_MAC_SIZE * 4 + 2) / 3 ||
        !sk_text_decode_base64(&signature, token, SK_BASE64URL)) {
        return SK_BAD_TOKEN;
    }
    sk_text_t text = encode_claims(&claims, sale, buyer, expires_at_ms);
    if (!sk_keyring_verify(keyring, &text, 1, sk_buf_get_text(&signature))) {
        return SK_BAD_TOKEN;
    }
    return now_ms < (int64_t) expires_at_ms ? SK_OK : SK_TOKEN_EXPIRED;
}
