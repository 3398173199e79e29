/* The URL of a Redis or RabbitMQ deployment, as given in nginx.conf or on the command line. */
#ifndef SK_CORE_BASE_URL_H
#define SK_CORE_BASE_URL_H

#include "core/base/buffer.h"

constexpr int SK_HOSTS_MAX = 16;
constexpr int SK_URL_FIELD_SIZE = 256;

typedef enum {
    SK_URL_REDIS,
    SK_URL_SENTINEL,
    SK_URL_CLUSTER,
    SK_URL_AMQP
} sk_url_kind_e;

typedef struct {
    char name[SK_URL_FIELD_SIZE]; /* an IPv6 address has no brackets here */
    uint16_t port;
} sk_host_t;

/* Returns false unless `name` is a possible host name or IP address and `port` is 1 to 65535. */
[[nodiscard]] bool sk_host_set(sk_host_t *host, sk_text_t name, int64_t port);

/* Strings are percent-decoded, and empty where the URL leaves them out. */
typedef struct {
    sk_url_kind_e kind;
    bool tls;
    size_t host_count;
    sk_host_t hosts[SK_HOSTS_MAX];
    char user[SK_URL_FIELD_SIZE];
    char password[SK_URL_FIELD_SIZE];
    char sentinel_password[SK_URL_FIELD_SIZE];
    char path[SK_URL_FIELD_SIZE]; /* the database, the primary's name or the virtual host */
    char password_file[SK_URL_FIELD_SIZE];
    char sentinel_password_file[SK_URL_FIELD_SIZE];
    char ca_file[SK_URL_FIELD_SIZE];
} sk_url_t;

/*
 * Returns null or a static error message. It quotes no part of `text`, which may contain a
 * password; use sk_url_add_redacted to show the value.
 */
[[nodiscard]] const char *sk_url_parse(sk_text_t text, sk_url_t *url);

/* Appends the text with any password replaced by "***", even if it does not parse. */
void sk_url_add_redacted(sk_buf_t *out, sk_text_t text);

#endif
