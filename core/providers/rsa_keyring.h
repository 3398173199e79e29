/* A payment provider's RSA public keys, which verify RSASSA-PKCS1-v1_5 signatures with SHA-256. */
#ifndef SK_CORE_PROVIDERS_RSA_KEYRING_H
#define SK_CORE_PROVIDERS_RSA_KEYRING_H

#include "core/base/buffer.h"

constexpr int SK_RSA_KEYS_MAX = 4;

/* A zeroed keyring is empty. It owns its OpenSSL contexts, and is not thread-safe. */
typedef struct {
    size_t count;
    struct evp_pkey_ctx_st *verifiers[SK_RSA_KEYS_MAX];
} sk_rsa_keyring_t;

/*
 * Adds the key in `file_content`: a public key or an X.509 certificate, in base64 with or without
 * PEM lines. A certificate may be followed by its issuers. Returns null or a static error message.
 */
[[nodiscard]] const char *sk_rsa_keyring_add(sk_rsa_keyring_t *keyring, sk_text_t file_content);

/* Whether the base64 `signature` signs the concatenation of `parts` under any key. */
[[nodiscard]] bool sk_rsa_keyring_verify(const sk_rsa_keyring_t *keyring, const sk_text_t *parts,
                                         size_t part_count, sk_text_t signature);

void sk_rsa_keyring_free(sk_rsa_keyring_t *keyring);

#endif
