/* Verifies and signs buyers' JWTs. */
#include "core/auth/jwt.h"

#include <stdlib.h>

#include "core/auth/jwks.h"

/* Tolerates clock skew: a buyer presents a token immediately after it is issued. */
constexpr int NOT_BEFORE_LEEWAY_S = 10;

/* The end of the year 9999. As milliseconds it is in 1978, so no valid time is ambiguous. */
constexpr int64_t TIME_MAX_S = SK_TIME_MAX_MS / 1000;

/* Chains the new text to those before it. */
[[nodiscard]] static const char *
update_cache_key(sk_jwt_t *jwt, sk_text_t text)
{
    unsigned char key[SK_MAC_SIZE];
    bool is_derived =
        (jwt->source_count++ > 0 || sk_mac_init(&jwt->cache_key, sk_text_from_string("keys"))) &&
        sk_mac_sign(&jwt->cache_key, &text, 1, key);

    sk_mac_free(&jwt->cache_key);
    return is_derived && sk_mac_init(&jwt->cache_key, (sk_text_t){(const char *) key, sizeof(key)})
               ? nullptr
               : "OpenSSL cannot set up HMAC";
}

static bool
contains_string(sk_text_t text, const char *string)
{
    return memmem(text.data, text.len, string, strlen(string)) != nullptr;
}

const char *
sk_jwt_add_key(sk_jwt_t *jwt, sk_text_t text)
{
    const char *error;

    if (jwt->source_count == SK_KEYS_MAX) {
        return "there can be two keys at most; put more in one JWKS file";
    }
    if (contains_string(text, "\"kty\"") || contains_string(text, "\"keys\"")) {
        error = sk_jwks_parse(text, &jwt->keys);
    } else if (contains_string(text, "-----BEGIN")) {
        error = sk_jwt_keys_add_pem(&jwt->keys, text);
    } else {
        error = sk_jwt_keys_add_secret(&jwt->keys, text);
    }
    return error != nullptr ? error : update_cache_key(jwt, text);
}

const char *
sk_jwt_replace_keys(sk_jwt_t *jwt, sk_text_t jwks)
{
    sk_jwt_free(jwt);
    const char *error = sk_jwks_parse(jwks, &jwt->keys);
    if (error == nullptr) {
        error = update_cache_key(jwt, jwks);
    }
    if (error != nullptr) {
        sk_jwt_free(jwt);
    }
    return error;
}

bool
sk_jwt_has_public_key(const sk_jwt_t *jwt)
{
    for (size_t i = 0; i < jwt->keys.count; i++) {
        if (jwt->keys.keys[i].type != SK_JWT_KEY_SECRET) {
            return true;
        }
    }
    return false;
}

void
sk_jwt_free(sk_jwt_t *jwt)
{
    sk_jwt_keys_free(&jwt->keys);
    sk_mac_free(&jwt->cache_key);
    jwt->source_count = 0;
}

/* RFC 7515 forbids padding, but some issuers add it. */
[[nodiscard]] static bool
decode_segment(sk_buf_t *out, sk_text_t segment)
{
    while (segment.len > 0 && segment.data[segment.len - 1] == '=') {
        segment.len--;
    }
    return sk_text_decode_base64(out, segment, SK_BASE64URL);
}

/* Invalid UTF-8 is accepted, because an unrelated claim may contain a truncated string. */
[[nodiscard]] static bool
extract_segment_fields(sk_text_t segment, sk_json_field_t *fields, size_t count, unsigned options)
{
    char storage[2048];
    sk_buf_t json = SK_BUF_ON(storage);
    bool ok = decode_segment(&json, segment) &&
              sk_json_extract_fields(sk_buf_get_text(&json), fields, count,
                                     SK_JSON_ANY_BYTES | options) == nullptr;

    sk_buf_free(&json);
    return ok;
}

/* Returns `reason`, followed by the name and value of the header parameter or claim `field`. */
[[nodiscard]] static const char *
format_field_error(sk_jwt_t *jwt, const char *reason, const sk_json_field_t *field)
{
    return sk_format_parse_error(jwt->error, "%s: \"%s\" is %s", reason, field->path,
                                 sk_json_describe_value(field).text);
}

[[nodiscard]] static const char *
read_header(sk_jwt_t *jwt, sk_text_t header)
{
    if (header.len > 0 && sk_text_equals(header, (sk_text_t){jwt->header, jwt->header_len})) {
        return nullptr;
    }
    sk_json_field_t fields[3];
    sk_json_init_field(&fields[0], "alg", nullptr);
    sk_json_init_field(&fields[1], "crit", nullptr);
    sk_json_init_field(&fields[2], "kid", nullptr);
    if (!extract_segment_fields(header, fields, SK_COUNT(fields), 0) || fields[1].seen) {
        return "the JWT's header is malformed";
    }
    const sk_jwt_algorithm_t *algorithm =
        sk_jwt_find_algorithm(sk_json_get_field_text(&fields[0], SK_JSON_STRING));
    if (algorithm == nullptr) {
        return format_field_error(
            jwt, "the JWT's algorithm is not EdDSA or of the HS, RS, PS or ES family", &fields[0]);
    }
    jwt->header_algorithm = algorithm;
    jwt->header_key_id = fields[2];
    jwt->header_len = header.len <= sizeof(jwt->header) ? header.len : 0;
    memcpy(jwt->header, header.data, jwt->header_len);
    return nullptr;
}

[[nodiscard]] static const char *
check_signature(sk_jwt_t *jwt, sk_text_t message, sk_text_t encoded)
{
    const sk_jwt_algorithm_t *algorithm = jwt->header_algorithm;
    sk_text_t key_id = sk_json_get_field_text(&jwt->header_key_id, SK_JSON_STRING);
    char storage[1536];
    sk_buf_t signature = SK_BUF_ON(storage);
    bool is_decoded = decode_segment(&signature, encoded);
    bool has_key_id = false;
    bool has_algorithm = false;
    bool is_valid = false;

    for (size_t i = 0; i < jwt->keys.count && !is_valid; i++) {
        const sk_jwt_key_t *key = &jwt->keys.keys[i];
        if (key_id.len > 0 && key->id[0] != '\0' && !sk_text_equals_string(key_id, key->id)) {
            continue;
        }
        has_key_id = true;
        if (key->type == algorithm->key_type &&
            (key->algorithm == nullptr || key->algorithm == algorithm)) {
            has_algorithm = true;
            is_valid = is_decoded &&
                       sk_jwt_key_verify(key, algorithm, message, sk_buf_get_text(&signature));
        }
    }
    sk_buf_free(&signature);
    if (is_valid) {
        return nullptr;
    }
    /* Without a "kid", a new key shows only as a wrong signature. */
    jwt->is_key_unknown =
        algorithm->key_type != SK_JWT_KEY_SECRET && (!has_key_id || key_id.len == 0);
    if (!has_key_id) {
        return format_field_error(jwt, "the JWT's key is unknown", &jwt->header_key_id);
    }
    return has_algorithm
               ? "the JWT's signature is wrong"
               : sk_format_parse_error(
                     jwt->error, "the JWT's algorithm matches no configured key: \"alg\" is \"%s\"",
                     algorithm->name);
}

/* Only the signature's result is cached. The claims, and so the expiry, are checked every time. */
[[nodiscard]] static const char *
check_signature_with_cache(sk_jwt_t *jwt, sk_text_t token, sk_text_t message, sk_text_t signature)
{
    unsigned char digest[SK_MAC_SIZE];
    bool is_cacheable = jwt->cache != nullptr && jwt->keys.count > 0 &&
                        jwt->header_algorithm->key_type != SK_JWT_KEY_SECRET &&
                        sk_mac_sign(&jwt->cache_key, &token, 1, digest);

    if (is_cacheable && sk_signature_cache_contains(jwt->cache, digest)) {
        return nullptr;
    }
    const char *error = check_signature(jwt, message, signature);
    if (is_cacheable && error == nullptr) {
        sk_signature_cache_add(jwt->cache, digest);
    }
    return error;
}

/* Returns a NumericDate claim in seconds. Only a fraction or an exponent needs strtod. */
static double
get_time_s(const sk_json_field_t *field)
{
    uint64_t whole_seconds;
    if (sk_text_parse_number(sk_json_get_field_text(field, SK_JSON_NUMBER), UINT32_MAX,
                             &whole_seconds)) {
        return (double) whole_seconds;
    }
    return strtod(field->text, nullptr);
}

/* Many frameworks write a user's numeric id as a JSON number. It names the same buyer as a string.
 */
static sk_text_t
get_buyer_text(const sk_json_field_t *claim)
{
    bool is_integer =
        claim->type == SK_JSON_NUMBER && strspn(claim->text, "0123456789") == claim->len;

    return sk_json_get_field_text(claim, is_integer ? SK_JSON_NUMBER : SK_JSON_STRING);
}

[[nodiscard]] static const char *
check_claims(sk_jwt_t *jwt, sk_text_t payload, int64_t now_ms, char *buyer)
{
    enum {
        SUB,
        EXP,
        NBF,
        ISS,
        AUD,
        CLAIM_COUNT
    };
    sk_json_field_t claims[CLAIM_COUNT];
    double now_s = (double) now_ms / 1000;

    sk_json_init_field(&claims[SUB], jwt->buyer_claim != nullptr ? jwt->buyer_claim : "sub",
                       nullptr);
    sk_json_init_field(&claims[EXP], "exp", nullptr);
    sk_json_init_field(&claims[NBF], "nbf", nullptr);
    sk_json_init_field(&claims[ISS], "iss", jwt->issuer);
    sk_json_init_field(&claims[AUD], "aud", jwt->audience);
    if (!extract_segment_fields(payload, claims, CLAIM_COUNT, SK_JSON_DOTTED_KEYS)) {
        return "the JWT's claims are malformed";
    }
    if (claims[EXP].type != SK_JSON_NUMBER) {
        return format_field_error(jwt, "the JWT needs a numeric exp", &claims[EXP]);
    }
    if (get_time_s(&claims[EXP]) <= now_s) {
        return format_field_error(jwt, "the JWT has expired", &claims[EXP]);
    }
    for (size_t i = EXP; i <= NBF; i++) {
        if (claims[i].type == SK_JSON_NUMBER && get_time_s(&claims[i]) > (double) TIME_MAX_S) {
            return format_field_error(jwt, "the JWT's times must be in seconds, not milliseconds",
                                      &claims[i]);
        }
    }
    if (claims[NBF].type != SK_JSON_ABSENT &&
        (claims[NBF].type != SK_JSON_NUMBER ||
         get_time_s(&claims[NBF]) > now_s + NOT_BEFORE_LEEWAY_S)) {
        return format_field_error(jwt, "the JWT is not valid yet", &claims[NBF]);
    }
    if (jwt->issuer != nullptr &&
        (claims[ISS].type != SK_JSON_STRING || !claims[ISS].has_expected_value)) {
        return format_field_error(jwt, "the JWT is from another issuer", &claims[ISS]);
    }
    /* RFC 7519, 4.1.3. The same key may sign tokens for other purposes, such as a password reset.
     */
    if (jwt->audience == nullptr && claims[AUD].type != SK_JSON_ABSENT) {
        return format_field_error(jwt,
                                  "the JWT names an audience, but \"seckill_buyer\" has no "
                                  "audience=; add it if this is the login's audience",
                                  &claims[AUD]);
    }
    if (jwt->audience != nullptr && !claims[AUD].has_expected_value) {
        return format_field_error(jwt, "the JWT is for another audience", &claims[AUD]);
    }
    if (!sk_text_copy_plain(buyer, SK_BUYER_MAX + 1, get_buyer_text(&claims[SUB]))) {
        return sk_format_parse_error(
            jwt->error,
            "the JWT's %s must be a string of 1 to 128 bytes without control characters: it is %s",
            claims[SUB].path, sk_json_describe_value(&claims[SUB]).text);
    }
    return nullptr;
}

const char *
sk_jwt_verify(sk_jwt_t *jwt, sk_text_t token, int64_t now_ms, char buyer[SK_BUYER_MAX + 1])
{
    jwt->is_key_unknown = false;
    if (token.len > SK_JWT_MAX) {
        return sk_format_parse_error(jwt->error, "the JWT is longer than %d bytes: it has %zu",
                                     SK_JWT_MAX, token.len);
    }
    sk_text_t signature = token;
    sk_text_t header = sk_text_split(&signature, '.');
    sk_text_t payload = sk_text_split(&signature, '.');
    if (signature.len == 0) {
        return "this is not a signed JWT";
    }
    const char *error = read_header(jwt, header);
    if (error == nullptr) {
        sk_text_t message = {token.data, header.len + 1 + payload.len};
        error = check_signature_with_cache(jwt, token, message, signature);
    }
    return error != nullptr ? error : check_claims(jwt, payload, now_ms, buyer);
}

bool
sk_jwt_has_claim(sk_text_t token, const char *condition)
{
    sk_text_t value = sk_text_from_string(condition);
    char name[SK_JSON_PATH_MAX + 1];
    sk_json_field_t claim;

    if (token.len == 0 || !sk_text_copy_plain(name, sizeof(name), sk_text_split(&value, '=')) ||
        value.len == 0) {
        return false;
    }
    sk_json_init_field(&claim, name, value.data);
    (void) sk_text_split(&token, '.');
    return extract_segment_fields(sk_text_split(&token, '.'), &claim, 1,
                                  SK_JSON_DOTTED_KEYS | SK_JSON_MATCH_LITERALS) &&
           claim.has_expected_value;
}

bool
sk_jwt_sign(const sk_mac_t *key, const char *buyer, int64_t expires_at_ms, const char *issuer,
            const char *audience, sk_buf_t *out)
{
    static const char header[] = "{\"alg\":\"HS256\",\"typ\":\"JWT\"}";
    sk_buf_t claims = {};
    sk_json_t json = sk_json_create_writer(&claims);

    sk_json_begin_object(&json, nullptr);
    sk_json_write_string(&json, "sub", buyer);
    sk_json_write_number(&json, "exp", expires_at_ms / 1000);
    if (issuer != nullptr) {
        sk_json_write_string(&json, "iss", issuer);
    }
    if (audience != nullptr) {
        sk_json_write_string(&json, "aud", audience);
    }
    sk_json_end_object(&json);

    size_t start = out->len;
    sk_text_add_base64url(out, header, sizeof(header) - 1);
    sk_buf_add_string(out, ".");
    sk_text_add_base64url(out, claims.data, claims.len);
    out->failed |= claims.failed;
    sk_buf_free(&claims);

    unsigned char signature[SK_MAC_SIZE];
    if (out->failed ||
        !sk_mac_sign(key, &(sk_text_t){out->data + start, out->len - start}, 1, signature)) {
        return false;
    }
    sk_buf_add_string(out, ".");
    sk_text_add_base64url(out, signature, sizeof(signature));
    return !out->failed;
}
