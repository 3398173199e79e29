/* HMAC-SHA256 through OpenSSL. */
#include "core/base/mac.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "core/base/text.h"

static const char short_secret_error[] =
    "the secret is shorter than 32 bytes; make one with \"openssl rand -hex 32\"";

bool
sk_mac_init_with_digest(sk_mac_t *mac, const char *digest, sk_text_t secret)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *) digest, 0),
        OSSL_PARAM_construct_end()};
    EVP_MAC *hmac = EVP_MAC_fetch(nullptr, "HMAC", nullptr);

    mac->context = hmac == nullptr ? nullptr : EVP_MAC_CTX_new(hmac);
    EVP_MAC_free(hmac);
    if (mac->context == nullptr ||
        !EVP_MAC_init(mac->context, (const unsigned char *) secret.data, secret.len, params)) {
        sk_mac_free(mac);
        return false;
    }
    return true;
}

bool
sk_mac_init(sk_mac_t *mac, sk_text_t secret)
{
    return sk_mac_init_with_digest(mac, "SHA256", secret);
}

void
sk_mac_free(sk_mac_t *mac)
{
    EVP_MAC_CTX_free(mac->context);
    mac->context = nullptr;
}

bool
sk_mac_sign(const sk_mac_t *mac, const sk_text_t *parts, size_t count,
            unsigned char out[SK_MAC_SIZE])
{
    bool ok = EVP_MAC_init(mac->context, nullptr, 0, nullptr);

    for (size_t i = 0; ok && i < count; i++) {
        ok = EVP_MAC_update(mac->context, (const unsigned char *) parts[i].data, parts[i].len);
    }
    return ok && EVP_MAC_final(mac->context, out, nullptr, SK_MAC_SIZE);
}

bool
sk_mac_verify(const sk_mac_t *mac, sk_text_t message, sk_text_t signature)
{
    unsigned char expected[EVP_MAX_MD_SIZE];
    size_t len = 0;

    return EVP_MAC_init(mac->context, nullptr, 0, nullptr) &&
           EVP_MAC_update(mac->context, (const unsigned char *) message.data, message.len) &&
           EVP_MAC_final(mac->context, expected, &len, sizeof(expected)) && signature.len == len &&
           CRYPTO_memcmp(expected, signature.data, len) == 0;
}

bool
sk_mac_equals(const unsigned char expected[SK_MAC_SIZE], sk_text_t signature)
{
    return signature.len == SK_MAC_SIZE &&
           CRYPTO_memcmp(expected, signature.data, SK_MAC_SIZE) == 0;
}

const char *
sk_secret_check_text(sk_text_t secret)
{
    if (!sk_text_is_plain(secret)) {
        return "the secret must be one line of text, saved as UTF-8";
    }
    return secret.len < SK_SECRET_MIN ? short_secret_error : nullptr;
}

const char *
sk_keyring_add(sk_keyring_t *keyring, sk_text_t secret)
{
    return secret.len < SK_SECRET_MIN ? short_secret_error : sk_keyring_add_any(keyring, secret);
}

const char *
sk_keyring_add_text(sk_keyring_t *keyring, sk_text_t secret)
{
    const char *error = sk_secret_check_text(secret);

    return error != nullptr ? error : sk_keyring_add_any(keyring, secret);
}

const char *
sk_keyring_add_any(sk_keyring_t *keyring, sk_text_t secret)
{
    if (keyring->count == SK_KEYS_MAX) {
        return "there can be two keys at most";
    }
    if (!sk_mac_init(&keyring->keys[keyring->count], secret)) {
        return "OpenSSL cannot set up HMAC-SHA256";
    }
    keyring->count++;
    return nullptr;
}

void
sk_keyring_free(sk_keyring_t *keyring)
{
    while (keyring->count > 0) {
        sk_mac_free(&keyring->keys[--keyring->count]);
    }
}

bool
sk_keyring_verify(const sk_keyring_t *keyring, const sk_text_t *parts, size_t count,
                  sk_text_t signatures)
{
    unsigned char expected[SK_MAC_SIZE];

    for (size_t key = 0; key < keyring->count && signatures.len % SK_MAC_SIZE == 0; key++) {
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): adding a key bounds the count. */
        if (!sk_mac_sign(&keyring->keys[key], parts, count, expected)) {
            return false;
        }
        for (size_t offset = 0; offset < signatures.len; offset += SK_MAC_SIZE) {
            if (sk_mac_equals(expected, (sk_text_t){signatures.data + offset, SK_MAC_SIZE})) {
                return true;
            }
        }
    }
    return false;
}
