/* Converts JWKs to OpenSSL's keys. Symmetric keys are never read, since a JWKS is public. */
#include "core/auth/jwks.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <yajl/yajl_tree.h>

/* The member's value, which is NUL-terminated; absent unless it is a string. */
static sk_text_t
get_string(yajl_val jwk, const char *name)
{
    yajl_val value = yajl_tree_get(jwk, (const char *[]){name, nullptr}, yajl_t_string);

    return value == nullptr ? (sk_text_t){} : sk_text_from_string(value->u.string);
}

/* Appends the member's bytes. A missing or malformed member sets `out->failed`. */
static void
decode_member(sk_buf_t *out, yajl_val jwk, const char *name)
{
    sk_text_t encoded = get_string(jwk, name);

    if (encoded.len == 0 ||
        !sk_text_decode_base64(out, sk_text_split(&encoded, '='), SK_BASE64URL)) {
        out->failed = true;
    }
}

static EVP_PKEY *
import_key(const char *type, OSSL_PARAM *parameters)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr);
    EVP_PKEY *key = nullptr;

    if (context != nullptr && parameters != nullptr && EVP_PKEY_fromdata_init(context) == 1) {
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    }
    EVP_PKEY_CTX_free(context);
    return key;
}

static BIGNUM *
decode_number(yajl_val jwk, const char *name)
{
    sk_buf_t bytes = {};

    decode_member(&bytes, jwk, name);
    BIGNUM *number = bytes.failed
                         ? nullptr
                         : BN_bin2bn((const unsigned char *) bytes.data, (int) bytes.len, nullptr);
    sk_buf_free(&bytes);
    return number;
}

static EVP_PKEY *
create_rsa_key(yajl_val jwk)
{
    BIGNUM *modulus = decode_number(jwk, "n");
    BIGNUM *exponent = decode_number(jwk, "e");
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    OSSL_PARAM *parameters = nullptr;

    if (builder != nullptr && modulus != nullptr && exponent != nullptr &&
        OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
        OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent)) {
        parameters = OSSL_PARAM_BLD_to_param(builder);
    }
    EVP_PKEY *key = import_key("RSA", parameters);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_free(modulus);
    BN_free(exponent);
    return key;
}

/* Some issuers drop a coordinate's leading zero bytes, so it is read as a number and padded. */
static void
append_coordinate(sk_buf_t *out, yajl_val jwk, const char *name, size_t size)
{
    BIGNUM *number = decode_number(jwk, name);

    if (number != nullptr && sk_buf_reserve(out, size) &&
        BN_bn2binpad(number, (unsigned char *) out->data + out->len, (int) size) > 0) {
        out->len += size;
    } else {
        out->failed = true;
    }
    BN_free(number);
}

static EVP_PKEY *
create_curve_key(yajl_val jwk)
{
    static const struct {
        const char *name;
        size_t coordinate_size; /* zero for an Edwards curve, whose key is "x" alone */
    } curves[] = {{"P-256", 32}, {"P-384", 48}, {"P-521", 66}, {"Ed25519", 0}, {"Ed448", 0}};
    size_t index = 0;

    while (!sk_text_equals_string(get_string(jwk, "crv"), curves[index].name)) {
        if (++index == SK_COUNT(curves)) {
            return nullptr;
        }
    }
    size_t size = curves[index].coordinate_size;
    sk_buf_t point = {};
    if (size == 0) {
        decode_member(&point, jwk, "x");
    } else {
        sk_buf_add_big_endian(&point, POINT_CONVERSION_UNCOMPRESSED, 1);
        append_coordinate(&point, jwk, "x", size);
        append_coordinate(&point, jwk, "y", size);
    }
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point.data, point.len),
        OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, (char *) curves[index].name,
                                         0),
        OSSL_PARAM_construct_end()};
    EVP_PKEY *key =
        point.failed ? nullptr : import_key(size == 0 ? curves[index].name : "EC", parameters);
    sk_buf_free(&point);
    return key;
}

/* Returns null, or the reason why `jwk` is skipped. */
[[nodiscard]] static const char *
add_key(sk_jwt_keys_t *keys, yajl_val jwk)
{
    sk_text_t use = get_string(jwk, "use");
    sk_text_t algorithm_name = get_string(jwk, "alg");
    sk_text_t id = get_string(jwk, "kid");
    const sk_jwt_algorithm_t *algorithm = sk_jwt_find_algorithm(algorithm_name);

    if ((use.len > 0 && !sk_text_equals_string(use, "sig")) ||
        (algorithm_name.len > 0 && algorithm == nullptr)) {
        return "no JWK is for signatures, by its \"use\" and \"alg\"";
    }
    if (id.len > SK_JSON_VALUE_MAX) {
        return "a JWK's \"kid\" is over 255 bytes long";
    }
    EVP_PKEY *public_key = sk_text_equals_string(get_string(jwk, "kty"), "RSA")
                               ? create_rsa_key(jwk)
                               : create_curve_key(jwk);
    ERR_clear_error();
    if (public_key == nullptr) {
        return "no JWK is a valid RSA, EC or OKP public key; give a shared secret as text, and "
               "for OIDC, the discovery document's \"jwks_uri\"";
    }
    const char *error = sk_jwt_keys_add_public_key(keys, public_key);
    if (error == nullptr) {
        sk_jwt_key_t *key = &keys->keys[keys->count - 1];
        key->algorithm = algorithm;
        memcpy(key->id, id.len > 0 ? id.data : "", id.len + 1);
    }
    return error;
}

[[nodiscard]] static const char *
add_keys(sk_jwt_keys_t *keys, const yajl_val *jwks, size_t jwk_count)
{
    const char *error = "the JWKS has no keys";
    size_t initial_count = keys->count;

    for (size_t i = 0; i < jwk_count; i++) {
        if (keys->count == SK_JWT_KEYS_MAX) {
            return "the JWKS has more than 32 keys";
        }
        error = add_key(keys, jwks[i]);
    }
    return keys->count > initial_count ? nullptr : error;
}

const char *
sk_jwks_parse(sk_text_t document, sk_jwt_keys_t *keys)
{
    sk_buf_t terminated = {};
    sk_json_field_t field;

    document = sk_text_trim(document);
    /* This bounds the nesting, since yajl frees a tree by recursion. */
    sk_json_init_field(&field, "keys", nullptr);
    if (sk_json_extract_fields(document, &field, 1, 0) == nullptr) {
        sk_buf_add(&terminated, document.data, document.len);
    }
    sk_buf_add(&terminated, "", 1);
    yajl_val root = terminated.failed ? nullptr : yajl_tree_parse(terminated.data, nullptr, 0);
    sk_buf_free(&terminated);
    if (root == nullptr) {
        return "the JWKS is not a JSON object";
    }
    yajl_val array = yajl_tree_get(root, (const char *[]){"keys", nullptr}, yajl_t_array);
    const char *error = array != nullptr ? add_keys(keys, array->u.array.values, array->u.array.len)
                                         : add_keys(keys, &root, 1);
    yajl_tree_free(root);
    return error;
}
