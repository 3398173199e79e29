/*
 * A server's URL with the contents of the files that it names, read once at startup, before the
 * process drops privileges. Clients on any thread share it, and it must outlive them.
 */
#ifndef SK_CLIENTS_NET_ADDRESS_H
#define SK_CLIENTS_NET_ADDRESS_H

#include "core/base/url.h"

constexpr int SK_ERROR_SIZE = 512;

typedef struct {
    sk_url_t url;           /* with the passwords from its files filled in */
    struct ssl_ctx_st *tls; /* Null without TLS */
} sk_address_t;

typedef enum {
    SK_SERVER_REDIS,
    SK_SERVER_AMQP
} sk_server_e;

/*
 * `base_directory`, which is empty or ends in a slash, is prepended to relative paths in `url`. On
 * failure `error` names the cause, and contains no secret.
 */
[[nodiscard]] bool sk_address_load(sk_address_t *address, sk_server_e server, sk_text_t url,
                                   sk_text_t base_directory, char error[SK_ERROR_SIZE]);
void sk_address_free(sk_address_t *address);

/* Appends a secret file of up to 16 KB, trimmed by sk_text_trim. An empty one is an error. */
[[nodiscard]] bool sk_secret_read(const char *path, sk_buf_t *out, char error[SK_ERROR_SIZE]);

#endif
