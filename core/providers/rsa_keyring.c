/* Loads RSA public keys in the forms that providers' consoles give, and verifies signatures. */
#include "core/providers/rsa_keyring.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include "core/base/text.h"

constexpr int RSA_BITS_MIN = 2048;

/* Advances `text` past the first `marker`, and returns what precedes it. Without one, all of it. */
static sk_text_t
split_at_marker(sk_text_t *text, const char *marker)
{
    size_t marker_len = strlen(marker);
    const char *found = memmem(text->data, text->len, marker, marker_len);
    sk_text_t head = {text->data, found == nullptr ? text->len : (size_t) (found - text->data)};
    size_t used_len = head.len + (found == nullptr ? 0 : marker_len);

    *text = (sk_text_t){text->data + used_len, text->len - used_len};
    return head;
}

static bool
contains_marker(sk_text_t text, const char *marker)
{
    return split_at_marker(&(sk_text_t){text.data, text.len}, marker).len < text.len;
}

/*
 * Decodes the next PEM block of `rest`, or all of `rest` if it has no PEM lines. OpenSSL's PEM
 * reader would refuse Alipay's bare base64, and a key that was pasted as one line.
 */
static void
decode_next_block(sk_text_t *rest, sk_buf_t *der)
{
    sk_buf_t base64 = {};

    if (contains_marker(*rest, "-----BEGIN")) {
        split_at_marker(rest, "-----BEGIN");
        split_at_marker(rest, "-----");
    }
    sk_text_t block = split_at_marker(rest, "-----END");
    for (size_t i = 0; i < block.len; i++) {
        if (!isspace((unsigned char) block.data[i])) {
            sk_buf_add(&base64, &block.data[i], 1);
        }
    }
    sk_buf_clear(der);
    (void) sk_text_decode_base64(der, sk_buf_get_text(&base64), SK_BASE64); /* or stays empty */
    sk_buf_free(&base64);
}

static X509 *
parse_certificate(const sk_buf_t *der)
{
    return d2i_X509(nullptr, &(const unsigned char *){(const unsigned char *) der->data},
                    (long) der->len);
}

/* Returns the key of a certificate or a SubjectPublicKeyInfo, which the caller frees; or null. */
static EVP_PKEY *
parse_public_key(const sk_buf_t *der)
{
    X509 *certificate = parse_certificate(der);
    const unsigned char *cursor = (const unsigned char *) der->data;
    EVP_PKEY *key = certificate != nullptr ? X509_get_pubkey(certificate)
                                           : d2i_PUBKEY(nullptr, &cursor, (long) der->len);

    X509_free(certificate);
    return key;
}

/* Whether every PEM block in `rest` is the certificate of a certificate authority. */
static bool
has_only_issuers(sk_text_t rest, sk_buf_t *der)
{
    bool is_issuer = true;

    while (is_issuer && contains_marker(rest, "-----BEGIN")) {
        decode_next_block(&rest, der);
        X509 *certificate = parse_certificate(der);
        is_issuer = certificate != nullptr && X509_check_ca(certificate) != 0;
        X509_free(certificate);
    }
    return is_issuer;
}

static const char *
add_verifier(sk_rsa_keyring_t *keyring, EVP_PKEY *key)
{
    if (!EVP_PKEY_is_a(key, "RSA") || EVP_PKEY_get_bits(key) < RSA_BITS_MIN) {
        return "expected an RSA key of at least 2048 bits";
    }
    EVP_PKEY_CTX *verifier = EVP_PKEY_CTX_new(key, nullptr);
    if (verifier == nullptr || EVP_PKEY_verify_init(verifier) <= 0 ||
        EVP_PKEY_CTX_set_signature_md(verifier, EVP_sha256()) <= 0) {
        EVP_PKEY_CTX_free(verifier);
        return "OpenSSL cannot verify signatures with this key";
    }
    keyring->verifiers[keyring->count++] = verifier;
    return nullptr;
}

const char *
sk_rsa_keyring_add(sk_rsa_keyring_t *keyring, sk_text_t file_content)
{
    sk_buf_t der = {};
    const char *error;

    if (keyring->count == SK_RSA_KEYS_MAX) {
        return "there can be four keys at most";
    }
    decode_next_block(&file_content, &der);
    EVP_PKEY *key = parse_public_key(&der);
    if (key == nullptr) {
        error = "expected the provider's public key or certificate, as PEM or base64 text in "
                "UTF-8; your own private key is not needed";
    } else if (!has_only_issuers(file_content, &der)) {
        error = "the file has two keys; give each a file and a key= of its own";
    } else {
        error = add_verifier(keyring, key);
    }
    EVP_PKEY_free(key);
    sk_buf_free(&der);
    ERR_clear_error();
    return error;
}

bool
sk_rsa_keyring_verify(const sk_rsa_keyring_t *keyring, const sk_text_t *parts, size_t part_count,
                      sk_text_t signature)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char storage[1024];
    sk_buf_t decoded = SK_BUF_ON(storage);
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool has_digest = hash != nullptr && sk_text_decode_base64(&decoded, signature, SK_BASE64) &&
                      EVP_DigestInit_ex(hash, EVP_sha256(), nullptr);
    bool is_valid = false;

    for (size_t i = 0; has_digest && i < part_count; i++) {
        has_digest = EVP_DigestUpdate(hash, parts[i].data, parts[i].len);
    }
    has_digest = has_digest && EVP_DigestFinal_ex(hash, digest, nullptr);
    for (size_t i = 0; has_digest && !is_valid && i < keyring->count; i++) {
        is_valid = EVP_PKEY_verify(keyring->verifiers[i], (const unsigned char *) decoded.data,
                                   decoded.len, digest, sizeof(digest)) == 1;
    }
    EVP_MD_CTX_free(hash);
    sk_buf_free(&decoded);
    ERR_clear_error(); /* nginx's TLS code shares this thread's error queue */
    return is_valid;
}

void
sk_rsa_keyring_free(sk_rsa_keyring_t *keyring)
{
    while (keyring->count > 0) {
        EVP_PKEY_CTX_free(keyring->verifiers[--keyring->count]);
    }
}
