/*
 * Gate tokens: "EXPIRY.SIGNATURE", which any nginx node can verify for a buyer and a sale without
 * I/O. A keyring must not be used by two threads at once.
 */
#ifndef SK_CORE_AUTH_GATE_TOKEN_H
#define SK_CORE_AUTH_GATE_TOKEN_H

#include "core/base/mac.h"
#include "core/model/outcome.h"
#include "core/model/sale.h"

/* Appends a token to `out`, signed with the keyring's first key. A failure sets `out->failed`. */
void sk_gate_token_issue(const sk_keyring_t *keyring, const sk_sale_t *sale, const char *buyer,
                         int64_t expires_at_ms, sk_buf_t *out);

/* Returns SK_OK, SK_BAD_TOKEN or SK_TOKEN_EXPIRED. */
[[nodiscard]] sk_outcome_e sk_gate_token_verify(const sk_keyring_t *keyring, const sk_sale_t *sale,
                                                const char *buyer, sk_text_t token, int64_t now_ms);

#endif
