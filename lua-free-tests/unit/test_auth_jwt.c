/* Buyers' JWTs, signed here by OpenSSL with keys made for this run. One thread. */
#include <openssl/err.h>

#include "lua-free-tests/unit/check.h"

#define HS256 "{\"alg\":\"HS256\"}"
#define RS256 "{\"alg\":\"RS256\"}"
#define ES256 "{\"alg\":\"ES256\"}"
#define ALICE_AND(more) "{\"sub\":\"alice\",\"exp\":1700000001" more "}"
#define ALICE ALICE_AND("")

static char buyer[SK_BUYER_MAX + 1];

static sk_jwt_t
create_verifier(void)
{
    sk_jwt_t jwt = {};

    assert_null(sk_jwt_add_key(&jwt, BYTES(SAMPLE_SECRET)));
    return jwt;
}

static const char *
add_public_key(sk_jwt_t *jwt, EVP_PKEY *key)
{
    sk_buf_t pem = {};

    write_public_pem(&pem, key);
    const char *error = sk_jwt_add_key(jwt, sk_buf_get_text(&pem));
    sk_buf_free(&pem);
    return error;
}

static const char *
verify_token(sk_jwt_t *jwt, const char *header, const char *claims, EVP_PKEY *key)
{
    sk_buf_t token = {};

    sign_sample_jwt(&token, sk_text_from_string(header), sk_text_from_string(claims), key,
                    BYTES(SAMPLE_SECRET));
    const char *error = sk_jwt_verify(jwt, sk_buf_get_text(&token), SAMPLE_NOW_MS, buyer);
    sk_buf_free(&token);
    return error;
}

TEST(claims_are_checked)
{
    const char *const cases[][2] = {
        {ALICE, nullptr},
        {"{\"sub\":\"alice\",\"exp\":1700000000.5}", nullptr},
        {"{\"sub\":\"alice\",\"exp\":1.8e9}", nullptr},
        {"{\"sub\":\"alice\",\"exp\":1700000000}", "expired: \"exp\" is 1700000000"},
        {"{\"sub\":\"alice\",\"exp\":-1800000000}", "expired"},
        {"{\"sub\":\"alice\",\"exp\":\"1800000000\"}", "numeric exp"},
        {"{\"sub\":\"alice\"}", "numeric exp"},
        {ALICE_AND(",\"nbf\":1700000010"), nullptr},
        {ALICE_AND(",\"nbf\":1700000011"), "not valid yet"},
        {ALICE_AND(",\"nbf\":\"0\""), "not valid yet"},
        {ALICE_AND(",\"sub\":\"bob\""), "malformed"},
        {"{\"exp\":2e9,\"user\":{\"sub\":\"alice\"}}", "sub must be"},
        {"{\"exp\":2e9,\"sub\":\"\"}", "sub must be"},
        {"{\"exp\":2e9,\"sub\":\"alice\\u0000x\"}", "sub must be"},
        {"{\"exp\":2e9,\"sub\":\"alice\\r\\n\"}", "sub must be"},
        {"{\"exp\":2e9,\"sub\":\"alice\\ud800\"}", "sub must be"},
        {"{\"sub\":\"\\ud83d\\u0041\",\"exp\":2e9}", "sub must be"},
        {"{\"name\":\"A\\ud83d\",\"sub\":\"alice\",\"x\":\"\\udc00\",\"exp\":2e9}", nullptr},
        {ALICE_AND(",\"nbf\":null"), nullptr},
    };
    sk_jwt_t jwt = create_verifier();

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_error(verify_token(&jwt, HS256, cases[i][0], nullptr), cases[i][1], cases[i][0]);
    }
    sk_jwt_free(&jwt);
}

TEST(the_issuer_and_the_audience_are_required_once_they_are_set)
{
    const char *const cases[][2] = {
        {ALICE_AND(",\"iss\":\"login\",\"aud\":\"shop\""), nullptr},
        {ALICE_AND(",\"iss\":\"login\",\"aud\":[\"mail\",\"shop\"]"), nullptr},
        {ALICE_AND(",\"iss\":\"login\",\"aud\":[\"mail\"]"), "audience"},
        {ALICE_AND(",\"iss\":\"login\""), "audience"},
        {ALICE_AND(",\"iss\":[\"login\"],\"aud\":\"shop\""), "issuer"},
        {ALICE_AND(",\"iss\":\"login2\",\"aud\":\"shop\""), "issuer"},
        {ALICE_AND(",\"aud\":\"shop\""), "issuer"},
    };
    sk_jwt_t jwt = create_verifier();

    jwt.issuer = "login";
    jwt.audience = "shop";
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_error(verify_token(&jwt, HS256, cases[i][0], nullptr), cases[i][1], cases[i][0]);
    }
    sk_jwt_free(&jwt);
}

/* A good header comes before each bad one, because the verifier remembers the last. */
TEST(the_header_cannot_choose_the_algorithm)
{
    const char *const cases[][2] = {
        {"{\"alg\":\"none\"}", "\"alg\" is \"none\""},
        {"{\"alg\":\"hs256\"}", "algorithm"},
        {"{\"alg\":\"HS512\"}", "signature"},
        {RS256, "algorithm"},
        {"{}", "algorithm"},
        {"{\"alg\":\"HS256\",\"crit\":[\"x\"]}", "malformed"},
        {"{\"alg\":\"none\",\"alg\":\"HS256\"}", "malformed"},
        {"", "malformed"},
        {"{\"typ\":\"at+jwt\",\"kid\":\"../x\",\"alg\":\"HS256\"}", nullptr},
    };
    sk_jwt_t jwt = create_verifier();

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_null(verify_token(&jwt, HS256, ALICE, nullptr));
        assert_error(verify_token(&jwt, cases[i][0], ALICE, nullptr), cases[i][1], cases[i][0]);
    }
    sk_jwt_free(&jwt);
}

/* The last character has spare bits, which carry nothing. */
TEST(a_token_with_any_character_changed_or_cut_off_is_refused)
{
    sk_jwt_t jwt = create_verifier();
    sk_buf_t token = {};

    sign_sample_jwt(&token, BYTES(HS256), BYTES(ALICE), nullptr, BYTES(SAMPLE_SECRET));
    for (size_t at = 0; at < token.len; at++) {
        assert_non_null(sk_jwt_verify(&jwt, (sk_text_t){token.data, at}, SAMPLE_NOW_MS, buyer));
        for (int bit = 0; bit < 8 && at + 1 < token.len; bit++) {
            token.data[at] ^= (char) (1 << bit);
            assert_non_null(sk_jwt_verify(&jwt, sk_buf_get_text(&token), SAMPLE_NOW_MS, buyer));
            token.data[at] ^= (char) (1 << bit);
        }
    }
    assert_null(sk_jwt_verify(&jwt, sk_buf_get_text(&token), SAMPLE_NOW_MS, buyer));
    sk_buf_add_string(&token, "A");
    assert_non_null(sk_jwt_verify(&jwt, sk_buf_get_text(&token), SAMPLE_NOW_MS, buyer));
    sk_buf_free(&token);
    sk_jwt_free(&jwt);
}

TEST(public_keys_verify_their_own_algorithm_and_never_serve_as_secrets)
{
    EVP_PKEY *rsa = EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", (size_t) 2048);
    EVP_PKEY *ec = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
    EVP_PKEY *untrusted = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
    sk_jwt_t jwt = {};
    sk_buf_t pem = {};
    sk_buf_t token = {};

    assert_null(add_public_key(&jwt, rsa));
    assert_null(add_public_key(&jwt, ec));
    assert_error(add_public_key(&jwt, untrusted), "two keys", "a third key");
    assert_null(verify_token(&jwt, RS256, ALICE, rsa));
    assert_string_equal(buyer, "alice");
    /* One signature in 128 has a half that starts with a zero byte. */
    for (size_t i = 0; i < 600; i++) {
        assert_null(verify_token(&jwt, ES256, ALICE, ec));
    }
    assert_error(verify_token(&jwt, ES256, ALICE, untrusted), "signature", "another key");
    assert_error(verify_token(&jwt, ES256, ALICE, rsa), "signature", "RSA as ES256");
    assert_error(verify_token(&jwt, RS256, ALICE, ec), "signature", "P-256 as RS256");
    assert_int_equal(ERR_peek_error(), 0);

    write_public_pem(&pem, rsa);
    sign_sample_jwt(&token, BYTES(HS256), BYTES(ALICE), nullptr, sk_buf_get_text(&pem));
    assert_error(sk_jwt_verify(&jwt, sk_buf_get_text(&token), SAMPLE_NOW_MS, buyer), "algorithm",
                 "the public key as a secret");
    sk_buf_free(&token);
    sk_buf_free(&pem);
    sk_jwt_free(&jwt);
    EVP_PKEY_free(rsa);
    EVP_PKEY_free(ec);
    EVP_PKEY_free(untrusted);
}

TEST(a_cached_signature_lasts_until_expiry_or_a_key_change)
{
    static sk_signature_cache_t cache;
    EVP_PKEY *key = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
    EVP_PKEY *other_key = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
    sk_jwt_t jwt = {.cache = &cache};
    sk_jwt_t other_jwt = {.cache = &cache};
    sk_buf_t token = {};

    assert_null(add_public_key(&jwt, key));
    assert_null(add_public_key(&other_jwt, other_key));
    sign_sample_jwt(&token, BYTES(ES256), BYTES(ALICE), key, BYTES(SAMPLE_SECRET));
    sk_text_t text = sk_buf_get_text(&token);
    assert_null(sk_jwt_verify(&jwt, text, SAMPLE_NOW_MS, buyer));

    /* The key no longer matches the algorithm, so only the cache can accept a token. */
    jwt.keys.keys[0].type = SK_JWT_KEY_RSA;
    assert_error(verify_token(&jwt, ES256, ALICE, key), "algorithm", "a new signature");
    assert_null(sk_jwt_verify(&jwt, text, SAMPLE_NOW_MS, buyer));
    assert_error(sk_jwt_verify(&jwt, text, SAMPLE_NOW_MS + 2000, buyer), "expired", "later");
    assert_error(sk_jwt_verify(&other_jwt, text, SAMPLE_NOW_MS, buyer), "signature", "other keys");

    sk_buf_free(&token);
    sk_jwt_free(&jwt);
    sk_jwt_free(&other_jwt);
    EVP_PKEY_free(key);
    EVP_PKEY_free(other_key);
}

TEST(weak_and_mistaken_keys_are_refused)
{
    const char *const texts[][2] = {
        {"only thirty-one bytes long ....", "shorter than 32"},
        {"{\"kty\":\"RSA\",\"n\":\"0123456789abcdef\",\"e\":\"AQAB\"}", "2048"},
        {"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----", "not a public key"},
    };
    EVP_PKEY *keys[] = {EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", (size_t) 1024),
                        EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "secp256k1"),
                        EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519")};
    sk_jwt_t jwt = {};

    for (size_t i = 0; i < SK_COUNT(texts); i++) {
        assert_error(sk_jwt_add_key(&jwt, sk_text_from_string(texts[i][0])), texts[i][1],
                     texts[i][0]);
    }
    for (size_t i = 0; i < SK_COUNT(keys); i++) {
        assert_error(add_public_key(&jwt, keys[i]), i == 0 ? "2048" : "none of", "a weak key");
        EVP_PKEY_free(keys[i]);
    }
    assert_int_equal(jwt.keys.count, 0);
}

TEST(our_own_tokens_verify_with_the_second_key_up_to_the_longest_buyer)
{
    sk_jwt_t jwt = {.issuer = "login", .audience = "shop"};
    char name[SK_BUYER_MAX + 2] = "";

    assert_null(sk_jwt_add_key(&jwt, BYTES(SAMPLE_SECRET_DECODED)));
    assert_null(sk_jwt_add_key(&jwt, BYTES(SAMPLE_SECRET)));
    for (size_t len = 1; len < sizeof(name); len++) {
        sk_buf_t token = {};
        name[len - 1] = (char) (' ' + get_random_below(95));
        assert_true(sk_jwt_sign(&jwt.keys.keys[1].macs[SK_JWT_SHA256], name, SAMPLE_NOW_MS + 1000,
                                "login", "shop", &token));
        assert_error(sk_jwt_verify(&jwt, sk_buf_get_text(&token), SAMPLE_NOW_MS, buyer),
                     len > SK_BUYER_MAX ? "sub must be" : nullptr, name);
        assert_true(len > SK_BUYER_MAX || strcmp(buyer, name) == 0);
        sk_buf_free(&token);
    }
    sk_jwt_free(&jwt);
}

TEST(another_claim_can_name_the_buyer)
{
    sk_jwt_t jwt = create_verifier();

    jwt.buyer_claim = "https://shop.example/phone";
    assert_null(
        verify_token(&jwt, HS256, ALICE_AND(",\"https://shop.example/phone\":\"+1555\""), nullptr));
    assert_string_equal(buyer, "+1555");
    assert_error(verify_token(&jwt, HS256, ALICE, nullptr), "shop.example/phone must be", ALICE);
    sk_jwt_free(&jwt);
}

TEST(a_condition_matches_a_value_or_an_array_element)
{
    const struct {
        const char *claims;
        const char *condition;
        bool expected;
    } cases[] = {
        {"{\"tier\":\"gold\"}", "tier=gold", true},
        {"{\"tier\":\"g\\u006fld\"}", "tier=gold", true},
        {"{\"tier\":[\"new\",\"gold\"]}", "tier=gold", true},
        {"{\"tier\":\"a=b\"}", "tier=a=b", true},
        {"{\"tier\":[1,3]}", "tier=3", true},
        {"{\"verified\":true}", "verified=true", true},
        {"{\"access\":{\"roles\":[\"vip\"]}}", "access.roles=vip", true},
        {"{\"https://shop.example/tier\":\"gold\"}", "https://shop.example/tier=gold", true},
        {"{\"verified\":false}", "verified=true", false},
        {"{\"tier\":null}", "tier=null", false},
        {"{\"tier\":\"Gold\"}", "tier=gold", false},
        {"{\"tier\":\"golden\"}", "tier=gold", false},
        {"{\"tier\":\"gold\\u0000\"}", "tier=gold", false},
        {"{\"tier\":[[\"gold\"]]}", "tier=gold", false},
        {"{\"tier\":{\"name\":\"gold\"}}", "tier=gold", false},
        {"{\"tier\":[],\"other\":[\"gold\"]}", "tier=gold", false},
        {"{\"profile\":{\"tier\":\"gold\"}}", "tier=gold", false},
        {"{\"tier\":\"gold\",\"tier\":\"new\"}", "tier=gold", false},
        {"{\"tier\":\"\"}", "tier=", false},
        {"{}", "", false},
    };

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        sk_buf_t token = {};
        sign_sample_jwt(&token, BYTES(HS256), sk_text_from_string(cases[i].claims), nullptr,
                        BYTES(SAMPLE_SECRET));
        if (sk_jwt_has_claim(sk_buf_get_text(&token), cases[i].condition) != cases[i].expected) {
            fail_msg("%s with %s", cases[i].condition, cases[i].claims);
        }
        sk_buf_free(&token);
    }
    assert_false(sk_jwt_has_claim((sk_text_t){}, "tier=gold"));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(claims_are_checked),
        cmocka_unit_test(another_claim_can_name_the_buyer),
        cmocka_unit_test(a_condition_matches_a_value_or_an_array_element),
        cmocka_unit_test(the_issuer_and_the_audience_are_required_once_they_are_set),
        cmocka_unit_test(the_header_cannot_choose_the_algorithm),
        cmocka_unit_test(a_token_with_any_character_changed_or_cut_off_is_refused),
        cmocka_unit_test(public_keys_verify_their_own_algorithm_and_never_serve_as_secrets),
        cmocka_unit_test(a_cached_signature_lasts_until_expiry_or_a_key_change),
        cmocka_unit_test(weak_and_mistaken_keys_are_refused),
        cmocka_unit_test(our_own_tokens_verify_with_the_second_key_up_to_the_longest_buyer),
    };

    return cmocka_run_group_tests_name("auth_jwt", tests, nullptr, nullptr);
}
