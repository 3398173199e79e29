/*
 * HMAC-SHA256 with a reusable context, because OpenSSL 3's initialization costs more than the hash.
 * A key owns its context until sk_mac_free, and is not thread-safe.
 */
#ifndef SK_CORE_BASE_MAC_H
#define SK_CORE_BASE_MAC_H

#include "core/base/buffer.h"

constexpr int SK_MAC_SIZE = 32;
constexpr int SK_SECRET_MIN = 32;
constexpr int SK_KEYS_MAX = 2; /* the current key, and a second during rotation */

typedef struct {
    struct evp_mac_ctx_st *context;
} sk_mac_t;

typedef struct {
    size_t count;
    sk_mac_t keys[SK_KEYS_MAX];
} sk_keyring_t;

[[nodiscard]] bool sk_mac_init(sk_mac_t *mac, sk_text_t secret);
/* For another of OpenSSL's digests, such as "SHA512". Such a key works only in sk_mac_verify. */
[[nodiscard]] bool sk_mac_init_with_digest(sk_mac_t *mac, const char *digest, sk_text_t secret);
void sk_mac_free(sk_mac_t *mac);

/* Signs the concatenation of `parts`. */
[[nodiscard]] bool sk_mac_sign(const sk_mac_t *mac, const sk_text_t *parts, size_t count,
                               unsigned char out[SK_MAC_SIZE]);

/* Both compare in constant time. */
[[nodiscard]] bool sk_mac_verify(const sk_mac_t *mac, sk_text_t message, sk_text_t signature);
[[nodiscard]] bool sk_mac_equals(const unsigned char expected[SK_MAC_SIZE], sk_text_t signature);

/* Returns null if `secret` is plain text of at least SK_SECRET_MIN bytes, or else the error. */
[[nodiscard]] const char *sk_secret_check_text(sk_text_t secret);

/* Adds a secret of at least SK_SECRET_MIN bytes. Returns null or a static error message. */
[[nodiscard]] const char *sk_keyring_add(sk_keyring_t *keyring, sk_text_t secret);

/* The same, but `secret` must be plain text, because another program stores it as a string. */
[[nodiscard]] const char *sk_keyring_add_text(sk_keyring_t *keyring, sk_text_t secret);

/* The same without a minimum length, for a secret that a payment provider generates. */
[[nodiscard]] const char *sk_keyring_add_any(sk_keyring_t *keyring, sk_text_t secret);
void sk_keyring_free(sk_keyring_t *keyring);

/* Whether any signature in the concatenation `signatures` is valid under any key. */
[[nodiscard]] bool sk_keyring_verify(const sk_keyring_t *keyring, const sk_text_t *parts,
                                     size_t count, sk_text_t signatures);

#endif
