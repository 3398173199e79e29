/* Loads keys and verifies signatures with OpenSSL. */
#include "core/auth/jwt_keys.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

constexpr int RSA_BITS_MIN = 2048;

static const char too_many_keys_error[] = "there can be 32 keys at most";
static const char *const digest_names[SK_JWT_DIGEST_COUNT] = {"SHA256", "SHA384", "SHA512"};

static const sk_jwt_algorithm_t algorithms[] = {
    {"HS256", SK_JWT_KEY_SECRET, SK_JWT_SHA256, false},
    {"HS384", SK_JWT_KEY_SECRET, SK_JWT_SHA384, false},
    {"HS512", SK_JWT_KEY_SECRET, SK_JWT_SHA512, false},
    {"RS256", SK_JWT_KEY_RSA, SK_JWT_SHA256, false},
    {"RS384", SK_JWT_KEY_RSA, SK_JWT_SHA384, false},
    {"RS512", SK_JWT_KEY_RSA, SK_JWT_SHA512, false},
    {"PS256", SK_JWT_KEY_RSA, SK_JWT_SHA256, true},
    {"PS384", SK_JWT_KEY_RSA, SK_JWT_SHA384, true},
    {"PS512", SK_JWT_KEY_RSA, SK_JWT_SHA512, true},
    {"ES256", SK_JWT_KEY_P256, SK_JWT_SHA256, false},
    {"ES384", SK_JWT_KEY_P384, SK_JWT_SHA384, false},
    {"ES512", SK_JWT_KEY_P521, SK_JWT_SHA512, false},
    {.name = "EdDSA", .key_type = SK_JWT_KEY_EDWARDS},
};

const sk_jwt_algorithm_t *
sk_jwt_find_algorithm(sk_text_t name)
{
    /* RFC 9864 names EdDSA after its curve. */
    if (sk_text_equals_string(name, "Ed25519") || sk_text_equals_string(name, "Ed448")) {
        name = sk_text_from_string("EdDSA");
    }
    for (size_t i = 0; i < SK_COUNT(algorithms); i++) {
        if (sk_text_equals_string(name, algorithms[i].name)) {
            return &algorithms[i];
        }
    }
    return nullptr;
}

[[nodiscard]] static const char *
get_key_type(const EVP_PKEY *public_key, sk_jwt_key_type_e *type)
{
    static const char *const curves[] = {SN_X9_62_prime256v1, SN_secp384r1, SN_secp521r1};
    char curve[32];

    if (EVP_PKEY_is_a(public_key, "RSA")) {
        *type = SK_JWT_KEY_RSA;
        return EVP_PKEY_get_bits(public_key) < RSA_BITS_MIN ? "the RSA key is under 2048 bits"
                                                            : nullptr;
    }
    if (EVP_PKEY_is_a(public_key, "ED25519") || EVP_PKEY_is_a(public_key, "ED448")) {
        *type = SK_JWT_KEY_EDWARDS;
        return nullptr;
    }
    bool has_curve = EVP_PKEY_get_group_name(public_key, curve, sizeof(curve), nullptr);
    for (size_t i = 0; has_curve && i < SK_COUNT(curves); i++) {
        if (strcmp(curve, curves[i]) == 0) {
            *type = (sk_jwt_key_type_e) (SK_JWT_KEY_P256 + i);
            return nullptr;
        }
    }
    return "the public key is none of RSA, P-256, P-384, P-521, Ed25519 and Ed448";
}

const char *
sk_jwt_keys_add_public_key(sk_jwt_keys_t *keys, EVP_PKEY *public_key)
{
    sk_jwt_key_t key = {.public_key = public_key};
    const char *error =
        keys->count == SK_JWT_KEYS_MAX ? too_many_keys_error : get_key_type(public_key, &key.type);

    if (error == nullptr) {
        keys->keys[keys->count++] = key;
    } else {
        EVP_PKEY_free(public_key);
    }
    ERR_clear_error();
    return error;
}

static int
reject_passphrase(char *, int, int, void *)
{
    return -1;
}

/* Returns the first certificate's key. Only its issuers may follow, as in a full chain. */
static EVP_PKEY *
read_certificate(BIO *input, bool *has_second_key)
{
    X509 *certificate = PEM_read_bio_X509(input, nullptr, reject_passphrase, nullptr);
    EVP_PKEY *public_key = certificate == nullptr ? nullptr : X509_get_pubkey(certificate);

    while (certificate != nullptr) {
        X509 *next = PEM_read_bio_X509(input, nullptr, reject_passphrase, nullptr);
        *has_second_key |= next != nullptr && X509_verify(certificate, X509_get0_pubkey(next)) != 1;
        X509_free(certificate);
        certificate = next;
    }
    return public_key;
}

static size_t
count_occurrences(sk_text_t text, const char *substring)
{
    const char *end = text.data + text.len;
    size_t count = 0;

    for (const char *next = text.data;
         (next = memmem(next, (size_t) (end - next), substring, strlen(substring))) != nullptr;
         next++) {
        count++;
    }
    return count;
}

const char *
sk_jwt_keys_add_pem(sk_jwt_keys_t *keys, sk_text_t pem)
{
    BIO *input = BIO_new_mem_buf(pem.data, (int) pem.len);
    bool is_certificate = count_occurrences(pem, "BEGIN CERTIFICATE") > 0;
    bool has_second_key = count_occurrences(pem, "BEGIN PUBLIC KEY") + is_certificate > 1;
    EVP_PKEY *public_key = is_certificate
                               ? read_certificate(input, &has_second_key)
                               : PEM_read_bio_PUBKEY(input, nullptr, reject_passphrase, nullptr);

    BIO_free(input);
    ERR_clear_error();
    if (public_key == nullptr) {
        return "the PEM is not a public key or a certificate; get one from a private key with "
               "\"openssl pkey -pubout\"";
    }
    if (has_second_key) {
        EVP_PKEY_free(public_key);
        return "the file has two keys; give each a file and a key= of its own";
    }
    return sk_jwt_keys_add_public_key(keys, public_key);
}

/* Detects a public key in a form other than PEM, regardless of quoting or line wrapping. */
static bool
contains_public_key(sk_text_t text)
{
    static const char *const markers[] = {
        "hkiG9w0B",     "SqGSIb3D", "MIIBCgKC",             /* RSA */
        "KoZIzj0C",     "ByqGSM49", "MCowBQYD", "MEMwBQYD", /* elliptic curves */
        "LS0tLS1CRUdJ",                                     /* a PEM file */
        "jwks_uri",                                         /* an OIDC discovery document */
    };

    for (size_t i = 0; i < SK_COUNT(markers); i++) {
        if (count_occurrences(text, markers[i]) > 0) {
            return true;
        }
    }
    return sk_text_skip_prefix(&text, "ssh-") || sk_text_skip_prefix(&text, "ecdsa-") ||
           sk_text_skip_prefix(&text, "MII") || sk_text_skip_prefix(&text, "https://") ||
           sk_text_skip_prefix(&text, "http://");
}

static void
free_key(sk_jwt_key_t *key)
{
    EVP_PKEY_free(key->public_key);
    for (size_t i = 0; i < SK_JWT_DIGEST_COUNT; i++) {
        sk_mac_free(&key->macs[i]);
    }
}

const char *
sk_jwt_keys_add_secret(sk_jwt_keys_t *keys, sk_text_t secret)
{
    sk_jwt_key_t key = {.type = SK_JWT_KEY_SECRET};

    /* Public text as an HMAC secret would let anyone sign tokens. */
    if (contains_public_key(secret)) {
        return "this looks like a DER or SSH key, or an address for jwks=; give a PEM public key, "
               "a certificate, a JWKS, or a secret as text";
    }
    const char *error =
        keys->count == SK_JWT_KEYS_MAX ? too_many_keys_error : sk_secret_check_text(secret);
    for (size_t i = 0; error == nullptr && i < SK_JWT_DIGEST_COUNT; i++) {
        if (!sk_mac_init_with_digest(&key.macs[i], digest_names[i], secret)) {
            free_key(&key);
            error = "OpenSSL cannot set up HMAC";
        }
    }
    if (error == nullptr) {
        keys->keys[keys->count++] = key;
    }
    return error;
}

void
sk_jwt_keys_free(sk_jwt_keys_t *keys)
{
    while (keys->count > 0) {
        free_key(&keys->keys[--keys->count]);
    }
}

/* `signature` is in OpenSSL's format. */
[[nodiscard]] static bool
verify_with_public_key(EVP_PKEY *public_key, const sk_jwt_algorithm_t *algorithm, sk_text_t message,
                       sk_text_t signature)
{
    const char *digest =
        algorithm->key_type == SK_JWT_KEY_EDWARDS ? nullptr : digest_names[algorithm->digest];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *parameters = nullptr;
    bool is_valid = context != nullptr &&
                    EVP_DigestVerifyInit_ex(context, &parameters, digest, nullptr, nullptr,
                                            public_key, nullptr) == 1 &&
                    (!algorithm->uses_pss ||
                     EVP_PKEY_CTX_set_rsa_padding(parameters, RSA_PKCS1_PSS_PADDING) > 0) &&
                    EVP_DigestVerify(context, (const unsigned char *) signature.data, signature.len,
                                     (const unsigned char *) message.data, message.len) == 1;

    EVP_MD_CTX_free(context);
    /* A stale entry in OpenSSL's error queue would fail this thread's next TLS call. */
    ERR_clear_error();
    return is_valid;
}

/* Converts the signature from the concatenation of r and s to the DER that OpenSSL expects. */
[[nodiscard]] static bool
verify_ecdsa(EVP_PKEY *public_key, const sk_jwt_algorithm_t *algorithm, sk_text_t message,
             sk_text_t signature)
{
    int scalar_size = (EVP_PKEY_get_bits(public_key) + 7) / 8;

    if (signature.len != 2 * (size_t) scalar_size) {
        return false;
    }
    const unsigned char *raw = (const unsigned char *) signature.data;
    BIGNUM *r = BN_bin2bn(raw, scalar_size, nullptr);
    BIGNUM *s = BN_bin2bn(raw + scalar_size, scalar_size, nullptr);
    ECDSA_SIG *pair = ECDSA_SIG_new();
    unsigned char *der = nullptr;
    int len = 0;

    if (pair != nullptr && ECDSA_SIG_set0(pair, r, s)) {
        len = i2d_ECDSA_SIG(pair, &der);
    } else {
        BN_free(r);
        BN_free(s);
    }
    bool is_valid = len > 0 && verify_with_public_key(public_key, algorithm, message,
                                                      (sk_text_t){(char *) der, (size_t) len});
    OPENSSL_free(der);
    ECDSA_SIG_free(pair);
    return is_valid;
}

bool
sk_jwt_key_verify(const sk_jwt_key_t *key, const sk_jwt_algorithm_t *algorithm, sk_text_t message,
                  sk_text_t signature)
{
    switch (key->type) {
    case SK_JWT_KEY_SECRET:
        return sk_mac_verify(&key->macs[algorithm->digest], message, signature);
    case SK_JWT_KEY_RSA:
    case SK_JWT_KEY_EDWARDS:
        return verify_with_public_key(key->public_key, algorithm, message, signature);
    default:
        return verify_ecdsa(key->public_key, algorithm, message, signature);
    }
}
