/*
 * The keys that verify JWTs, and the signature algorithms. A key's type fixes its family of
 * algorithms. A set owns its keys until sk_jwt_keys_free, and is not thread-safe.
 */
#ifndef SK_CORE_AUTH_JWT_KEYS_H
#define SK_CORE_AUTH_JWT_KEYS_H

#include <openssl/types.h>

#include "core/base/json_read.h"
#include "core/base/mac.h"

constexpr int SK_JWT_KEYS_MAX = 32;

typedef enum {
    SK_JWT_KEY_SECRET,
    SK_JWT_KEY_RSA,
    SK_JWT_KEY_P256,
    SK_JWT_KEY_P384,
    SK_JWT_KEY_P521,
    SK_JWT_KEY_EDWARDS
} sk_jwt_key_type_e;

typedef enum {
    SK_JWT_SHA256,
    SK_JWT_SHA384,
    SK_JWT_SHA512,
    SK_JWT_DIGEST_COUNT
} sk_jwt_digest_e;

typedef struct {
    const char *name;
    sk_jwt_key_type_e key_type;
    sk_jwt_digest_e digest; /* unused with an Edwards curve */
    bool uses_pss;
} sk_jwt_algorithm_t;

typedef struct {
    sk_jwt_key_type_e type;
    const sk_jwt_algorithm_t *algorithm; /* null: any of its family */
    char id[SK_JSON_VALUE_MAX + 1];      /* empty: it matches every "kid" */
    EVP_PKEY *public_key;
    sk_mac_t macs[SK_JWT_DIGEST_COUNT]; /* of a secret */
} sk_jwt_key_t;

/* A zeroed set is empty. */
typedef struct {
    size_t count;
    sk_jwt_key_t keys[SK_JWT_KEYS_MAX];
} sk_jwt_keys_t;

/* Returns the algorithm called `name`, or null. */
const sk_jwt_algorithm_t *sk_jwt_find_algorithm(sk_text_t name);

/*
 * These add one key, and return null or a static error message. The set owns `public_key` even on
 * failure. `pem` is a public key or a certificate.
 */
[[nodiscard]] const char *sk_jwt_keys_add_public_key(sk_jwt_keys_t *keys, EVP_PKEY *public_key);
[[nodiscard]] const char *sk_jwt_keys_add_pem(sk_jwt_keys_t *keys, sk_text_t pem);
[[nodiscard]] const char *sk_jwt_keys_add_secret(sk_jwt_keys_t *keys, sk_text_t secret);
void sk_jwt_keys_free(sk_jwt_keys_t *keys);

/* `algorithm` must be of the key's family. */
[[nodiscard]] bool sk_jwt_key_verify(const sk_jwt_key_t *key, const sk_jwt_algorithm_t *algorithm,
                                     sk_text_t message, sk_text_t signature);

#endif
