/*
 * Fuzzes buyers' JWTs. An input is tried as a token, and is also signed, as a header and claims
 * on two lines, so that the code behind the signature check is reached. One thread.
 */
#include "lua-free-tests/fuzz/fuzz.h"

static sk_jwt_t by_secret = {.issuer = "login", .audience = "shop"};
static sk_jwt_t by_public_key;

/* Signed by a key that is thrown away, so the seed has the right shape and is never valid. */
static void
add_public_key(EVP_PKEY *key, EVP_PKEY *other, const char *header)
{
    sk_buf_t text = {};

    write_public_pem(&text, key);
    assert(sk_jwt_add_key(&by_public_key, sk_buf_get_text(&text)) == nullptr);
    sign_sample_jwt(&text, sk_text_from_string(header),
                    sk_text_from_string("{\"sub\":\"a\",\"exp\":2e9}"), other,
                    sk_text_from_string(""));
    fuzz_add_seed_buffer(&text);
    EVP_PKEY_free(key);
    EVP_PKEY_free(other);
}

void
fuzz_set_up(void)
{
    assert(sk_jwt_add_key(&by_secret, sk_text_from_string(SAMPLE_SECRET)) == nullptr);
    add_public_key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                   EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), "{\"alg\":\"ES256\"}");
    add_public_key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", (size_t) 2048),
                   EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", (size_t) 2048),
                   "{\"alg\":\"RS256\"}");
    fuzz_add_seed(sk_text_from_string(
        "{\"alg\":\"HS256\",\"typ\":\"JWT\"}\n"
        "{\"sub\":\"alice\",\"exp\":1800000000,\"iss\":\"login\",\"aud\":\"shop\"}"));
    fuzz_add_seed(sk_text_from_string(
        "{\"alg\":\"HS256\"}\n{\"sub\":\"\\ud83d\\ude00\",\"exp\":1.8e9,\"nbf\":1,"
        "\"iss\":\"login\",\"aud\":[\"x\",\"shop\"],\"a\":{\"b\":[{\"sub\":1}]}}"));
    fuzz_add_seed(sk_text_from_string("{\"alg\":\"none\",\"crit\":[]}\n{}"));
}

void
fuzz_run_input(sk_text_t input)
{
    char buyer[SK_BUYER_MAX + 1];
    sk_buf_t token = {};

    assert(sk_jwt_verify(&by_secret, input, SAMPLE_NOW_MS, buyer) != nullptr);
    assert(sk_jwt_verify(&by_public_key, input, SAMPLE_NOW_MS, buyer) != nullptr);

    sk_text_t header = sk_text_split(&input, '\n');
    sign_sample_jwt(&token, header, input, nullptr, sk_text_from_string(SAMPLE_SECRET));
    const char *error = sk_jwt_verify(&by_secret, sk_buf_get_text(&token), SAMPLE_NOW_MS, buyer);
    if (error != nullptr) {
        assert(sk_text_is_plain(sk_text_from_string(error)));
    } else {
        assert(buyer[0] != '\0' && sk_text_is_plain(sk_text_from_string(buyer)));
        assert(sk_jwt_has_claim(sk_buf_get_text(&token), "aud=shop"));
    }
    sk_buf_free(&token);
}
