/*
 * Verifies the JWT that identifies a buyer. The key's type, never the token, determines the
 * family of algorithms. A verifier owns its keys until sk_jwt_free, borrows its strings, and is not
 * thread-safe.
 */
#ifndef SK_CORE_AUTH_JWT_H
#define SK_CORE_AUTH_JWT_H

#include "core/auth/jwt_keys.h"
#include "core/auth/signature_cache.h"
#include "core/model/order.h"

constexpr int SK_JWT_MAX = 8192;

/* A zeroed verifier has no keys. */
typedef struct {
    const char *issuer;          /* Null: not checked */
    const char *audience;        /* Null: a token must name none */
    const char *buyer_claim;     /* Null: "sub" */
    sk_signature_cache_t *cache; /* optional; it spares public-key operations */

    size_t source_count; /* of texts that keys were added from */
    sk_jwt_keys_t keys;
    sk_mac_t cache_key; /* derived from those texts, so other keys give other digests */

    /* The last parsed header, cached because all tokens of one issuer share it. */
    char header[256];
    size_t header_len;
    const sk_jwt_algorithm_t *header_algorithm;
    sk_json_field_t header_key_id;

    /* Of the last verification. */
    bool is_key_unknown; /* it failed, and may succeed with the issuer's newer keys */
    char error[SK_PARSE_ERROR_SIZE];
} sk_jwt_t;

/*
 * Adds a PEM public key or certificate, a JWKS, or a secret. Returns null, or an error message, and
 * then `jwt` must not be used for verification.
 */
[[nodiscard]] const char *sk_jwt_add_key(sk_jwt_t *jwt, sk_text_t text);

/* Replaces all keys with those of `jwks`. After an error, `jwt` has no keys. */
[[nodiscard]] const char *sk_jwt_replace_keys(sk_jwt_t *jwt, sk_text_t jwks);
bool sk_jwt_has_public_key(const sk_jwt_t *jwt);
void sk_jwt_free(sk_jwt_t *jwt);

/*
 * Returns null and sets `buyer`, or returns an error message that is valid until the next call with
 * `jwt`.
 */
[[nodiscard]] const char *sk_jwt_verify(sk_jwt_t *jwt, sk_text_t token, int64_t now_ms,
                                        char buyer[SK_BUYER_MAX + 1]);

/*
 * Whether `token` satisfies `condition`, which is "CLAIM=VALUE": the claim has that value, or is an
 * array that contains it. `token` must have passed sk_jwt_verify, or be absent.
 */
[[nodiscard]] bool sk_jwt_has_claim(sk_text_t token, const char *condition);

/* Appends an HS256 token. The issuer and the audience may be null. */
[[nodiscard]] bool sk_jwt_sign(const sk_mac_t *key, const char *buyer, int64_t expires_at_ms,
                               const char *issuer, const char *audience, sk_buf_t *out);

#endif
