/* Fuzzes key sets, and the cookie headers that carry tokens. One thread. */
#include "lua-free-tests/fuzz/fuzz.h"

#include "core/auth/jwks.h"
#include "core/auth/token_text.h"

void
fuzz_set_up(void)
{
    fuzz_add_seed(sk_text_from_string(
        "{\"keys\":[{\"kty\":\"OKP\",\"crv\":\"Ed25519\",\"kid\":\"a\",\"alg\":\"EdDSA\","
        "\"x\":\"AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\"},"
        "{\"kty\":\"EC\",\"crv\":\"P-256\",\"use\":\"sig\",\"x\":\"AQ\",\"y\":\"AQ==\"},"
        "{\"kty\":\"RSA\",\"n\":\"AQAB\",\"e\":\"AQAB\"}]}"));
    fuzz_add_seed(sk_text_from_string("a=1; login=\"Bearer%20e.e.e\"; login='null'"));
}

void
fuzz_run_input(sk_text_t input)
{
    sk_jwt_keys_t keys = {};

    if (sk_jwks_parse(input, &keys) == nullptr) {
        assert(keys.count > 0);
    }
    for (size_t i = 0; i < keys.count; i++) {
        assert(keys.keys[i].type != SK_JWT_KEY_SECRET && keys.keys[i].public_key != nullptr);
    }
    sk_jwt_keys_free(&keys);

    for (sk_text_t rest = input; rest.len > 0;) {
        sk_text_t token = sk_token_unwrap(sk_cookie_find_next(&rest, sk_text_from_string("login")));
        assert(token.data == nullptr ||
               (token.data >= input.data && token.data + token.len <= input.data + input.len));
    }
}
