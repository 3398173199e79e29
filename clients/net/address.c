/* Loads the password files and CA certificates that a URL names. */
#include "clients/net/address.h"

#include <errno.h>
#include <limits.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>

#include "core/base/text.h"

constexpr int SECRET_MAX = 16384;

/* Returns why the content of a key file is unlikely to be the intended secret, or null. */
static const char *
check_secret(sk_text_t secret)
{
    if (secret.len == 0) {
        return "is empty";
    }
    if (secret.len >= 4 && memchr(secret.data + 2, '\0', 2) != nullptr &&
        (memcmp(secret.data, "\xff\xfe", 2) == 0 || memcmp(secret.data, "\xfe\xff", 2) == 0)) {
        return "is UTF-16; save it in UTF-8, as one line of text or as PEM";
    }
    return sk_text_is_quoted(secret) && sk_text_is_plain(secret)
               ? "is in quotation marks; write the key or password alone, as plain text or PEM"
               : nullptr;
}

bool
sk_secret_read(const char *path, sk_buf_t *out, char error[SK_ERROR_SIZE])
{
    char bytes[SECRET_MAX + 1];
    size_t len = 0;

    FILE *file = fopen(path, "re");
    int error_number = errno;
    if (file != nullptr) {
        len = fread(bytes, 1, sizeof(bytes), file);
        error_number = ferror(file) ? errno : 0;
        fclose(file);
    }
    if (error_number != 0) {
        errno = error_number;
        snprintf(error, SK_ERROR_SIZE, "cannot read \"%.400s\": %m", path);
        return false;
    }

    sk_text_t secret = sk_text_trim((sk_text_t){bytes, len});
    const char *cause =
        len > SECRET_MAX ? "is over 16 KB, too large for a secret" : check_secret(secret);
    if (cause == nullptr) {
        sk_buf_add(out, secret.data, secret.len);
        cause = out->failed ? "does not fit in memory" : nullptr;
    }
    OPENSSL_cleanse(bytes, len);
    if (cause != nullptr) {
        snprintf(error, SK_ERROR_SIZE, "\"%.400s\" %s", path, cause);
    }
    return cause == nullptr;
}

typedef struct {
    char text[PATH_MAX];
} path_t;

static path_t
resolve_path(sk_text_t base_directory, const char *file)
{
    path_t path;
    bool relative = file[0] != '\0' && file[0] != '/';

    snprintf(path.text, sizeof(path.text), "%.*s%s", relative ? (int) base_directory.len : 0,
             base_directory.data, file);
    return path;
}

[[nodiscard]] static bool
load_password(const char *path, char password[SK_URL_FIELD_SIZE], char error[SK_ERROR_SIZE])
{
    char storage[SK_URL_FIELD_SIZE];
    sk_buf_t secret = SK_BUF_ON(storage);

    if (path[0] == '\0') {
        return true;
    }
    bool loaded = sk_secret_read(path, &secret, error);
    if (loaded && !sk_text_copy_plain(password, SK_URL_FIELD_SIZE, sk_buf_get_text(&secret))) {
        snprintf(error, SK_ERROR_SIZE, "\"%.400s\" must hold one line of at most 255 bytes", path);
        loaded = false;
    }
    OPENSSL_cleanse(secret.data, secret.len);
    sk_buf_free(&secret);
    return loaded;
}

[[nodiscard]] static bool
load_tls(sk_address_t *address, const char *ca_file, char error[SK_ERROR_SIZE])
{
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());

    if (tls == nullptr || SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) != 1 ||
        (ca_file[0] != '\0' ? SSL_CTX_load_verify_locations(tls, ca_file, nullptr)
                            : SSL_CTX_set_default_verify_paths(tls)) != 1) {
        snprintf(error, SK_ERROR_SIZE,
                 "cannot load \"%.400s\": it must be a readable PEM certificate",
                 ca_file[0] != '\0' ? ca_file : X509_get_default_cert_file());
        ERR_clear_error();
        SSL_CTX_free(tls);
        return false;
    }
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    address->tls = tls;
    return true;
}

bool
sk_address_load(sk_address_t *address, sk_server_e server, sk_text_t url, sk_text_t base_directory,
                char error[SK_ERROR_SIZE])
{
    sk_url_t *parts = &address->url;
    const char *cause = sk_url_parse(url, parts);

    address->tls = nullptr;
    if (cause == nullptr && (parts->kind == SK_URL_AMQP) != (server == SK_SERVER_AMQP)) {
        cause = server == SK_SERVER_AMQP ? "a RabbitMQ URL starts with amqp:// or amqps://"
                                         : "a Redis URL starts with redis or rediss";
    }
    if (cause != nullptr) {
        snprintf(error, SK_ERROR_SIZE, "%s", cause);
        return false;
    }
    return load_password(resolve_path(base_directory, parts->password_file).text, parts->password,
                         error) &&
           load_password(resolve_path(base_directory, parts->sentinel_password_file).text,
                         parts->sentinel_password, error) &&
           (!parts->tls ||
            load_tls(address, resolve_path(base_directory, parts->ca_file).text, error));
}

void
sk_address_free(sk_address_t *address)
{
    SSL_CTX_free(address->tls);
    OPENSSL_cleanse(address, sizeof(*address));
}
