/* Reads a JSON Web Key Set (RFC 7517). */
#ifndef SK_CORE_AUTH_JWKS_H
#define SK_CORE_AUTH_JWKS_H

#include "core/auth/jwt_keys.h"

/*
 * Adds the public signature keys of `document`, which is a JWKS or one JWK, and skips its other
 * keys. Returns null, or a static error message if it adds none or `keys` becomes full.
 */
[[nodiscard]] const char *sk_jwks_parse(sk_text_t document, sk_jwt_keys_t *keys);

#endif
