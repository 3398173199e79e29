/* Connects to one of the RabbitMQ hosts, and records why a connection ended. */
#include "clients/amqp/connection.h"

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdarg.h>
#include <stdio.h>

#include "clients/net/clock.h"

constexpr int RPC_TIMEOUT_MS = 5000;
constexpr int STABLE_AFTER_MS = 1000;

static struct timeval
make_timeval(int64_t ms)
{
    return (struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000};
}

void
sk_amqp_set_rpc_timeout(sk_amqp_t *amqp, int64_t timeout_ms)
{
    struct timeval timeout = make_timeval(timeout_ms);

    amqp_set_rpc_timeout(amqp->connection, &timeout);
}

void
sk_amqp_set_error(sk_amqp_t *amqp, const char *format, ...)
{
    char message[SK_ERROR_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    amqp->reply_code = 0;
    sk_net_format_error(amqp->error, "RabbitMQ", &amqp->address->url.hosts[amqp->host_index], "%s",
                        message);
}

/* A connection that lasted STABLE_AFTER_MS resets the backoff; a shorter one extends it. */
void
sk_amqp_drop_connection(sk_amqp_t *amqp)
{
    if (amqp->connection != nullptr) {
        amqp_destroy_connection(amqp->connection);
        amqp->host_index = (amqp->host_index + 1) % amqp->address->url.host_count;
    }
    if (amqp->connected_ms != 0 && sk_get_monotonic_ms() - amqp->connected_ms >= STABLE_AFTER_MS) {
        amqp->backoff = (sk_backoff_t){};
    } else if (amqp->connected_ms != 0) {
        sk_net_back_off(&amqp->backoff);
    }
    ERR_clear_error();
    amqp->connection = nullptr;
    amqp->tls_session = nullptr;
    amqp->connected_ms = 0;
    amqp->published_count = 0;
    amqp->blocked = amqp->expects_return_header = false;
}

void
sk_amqp_fail_with_status(sk_amqp_t *amqp, const char *operation, int status)
{
    sk_amqp_set_error(amqp, "%s: %s", operation, amqp_error_string2(status));
    sk_amqp_drop_connection(amqp);
}

void
sk_amqp_fail_with_method(sk_amqp_t *amqp, const char *operation, const amqp_method_t *method)
{
    amqp_bytes_t text = amqp_cstring_bytes("unexpected method");
    int reply_code = 0;

    if (method->id == AMQP_CONNECTION_CLOSE_METHOD) {
        const amqp_connection_close_t *close = method->decoded;
        text = close->reply_text;
        reply_code = close->reply_code;
    } else if (method->id == AMQP_CHANNEL_CLOSE_METHOD) {
        const amqp_channel_close_t *close = method->decoded;
        text = close->reply_text;
        reply_code = close->reply_code;
    }
    sk_amqp_set_error(amqp, "%s: %.*s", operation, (int) text.len, (const char *) text.bytes);
    amqp->reply_code = reply_code;
    sk_amqp_drop_connection(amqp);
}

bool
sk_amqp_check_reply(sk_amqp_t *amqp, const char *operation, amqp_rpc_reply_t reply)
{
    if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) {
        sk_amqp_fail_with_method(amqp, operation, &reply.reply);
    } else if (reply.reply_type != AMQP_RESPONSE_NORMAL) {
        sk_amqp_fail_with_status(amqp, operation, reply.library_error);
    }
    return reply.reply_type == AMQP_RESPONSE_NORMAL;
}

/* librabbitmq exposes its SSL_CTX but not its SSL, which OpenSSL passes to this callback. */
static void
record_tls_session(const SSL *session, int, int)
{
    sk_amqp_t *amqp = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));

    amqp->tls_session = (SSL *) session;
}

/* OpenSSL verifies the host, because librabbitmq's own check does not support IP addresses. */
static amqp_socket_t *
create_tls_socket(sk_amqp_t *amqp, const sk_host_t *host)
{
    amqp_socket_t *socket = amqp_ssl_socket_new(amqp->connection);

    if (socket == nullptr) {
        return nullptr;
    }
    SSL_CTX *tls = amqp_ssl_socket_get_context(socket);
    SSL_CTX_set1_cert_store(tls, SSL_CTX_get_cert_store(amqp->address->tls));
    SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
    SSL_CTX_set_info_callback(tls, record_tls_session);
    amqp_ssl_socket_set_verify_peer(socket, true);
    amqp_ssl_socket_set_verify_hostname(socket, false);
    bool configured = SSL_CTX_set_app_data(tls, amqp) == 1 &&
                      SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) == 1 &&
                      sk_net_expect_host(SSL_CTX_get0_param(tls), host);
    return configured ? socket : nullptr;
}

[[nodiscard]] static bool
open_socket(sk_amqp_t *amqp)
{
    const sk_host_t *host = &amqp->address->url.hosts[amqp->host_index];
    struct timeval timeout = make_timeval(SK_CONNECT_STEP_TIMEOUT_MS);

    amqp_socket_t *socket = amqp->address->tls != nullptr ? create_tls_socket(amqp, host)
                                                          : amqp_tcp_socket_new(amqp->connection);
    int status = socket == nullptr
                     ? AMQP_STATUS_NO_MEMORY
                     : amqp_socket_open_noblock(socket, host->name, host->port, &timeout);
    if (status != AMQP_STATUS_OK) {
        sk_amqp_fail_with_status(
            amqp,
            status == AMQP_STATUS_SSL_PEER_VERIFY_FAILED
                ? "the TLS certificate is refused (check the host name and ca_file)"
                : "cannot connect",
            status);
        return false;
    }
    sk_net_set_socket_options(amqp_get_sockfd(amqp->connection));
    amqp_set_handshake_timeout(amqp->connection, &timeout);
    return true;
}

[[nodiscard]] static bool
log_in(sk_amqp_t *amqp)
{
    const sk_url_t *url = &amqp->address->url;
    const amqp_field_value_t enabled = {.kind = AMQP_FIELD_KIND_BOOLEAN, .value.boolean = true};
    amqp_table_entry_t capabilities[] = {
        {amqp_cstring_bytes("connection.blocked"), enabled},
        {amqp_cstring_bytes("consumer_cancel_notify"), enabled},
    };
    amqp_table_entry_t properties[] = {
        {amqp_cstring_bytes("connection_name"),
         {.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes("seckill")}},
        {amqp_cstring_bytes("capabilities"),
         {.kind = AMQP_FIELD_KIND_TABLE, .value.table = {SK_COUNT(capabilities), capabilities}}},
    };
    bool use_guest = url->user[0] == '\0';

    amqp_rpc_reply_t reply = amqp_login_with_properties(
        amqp->connection, url->path[0] != '\0' ? url->path : "/", AMQP_DEFAULT_MAX_CHANNELS,
        AMQP_DEFAULT_FRAME_SIZE, amqp->heartbeat_s,
        &(amqp_table_t){SK_COUNT(properties), properties}, AMQP_SASL_METHOD_PLAIN,
        use_guest ? "guest" : url->user,
        use_guest && url->password[0] == '\0' ? "guest" : url->password);
    return sk_amqp_check_reply(
        amqp,
        reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION
            ? "cannot log in (check the URL's user, password and virtual host)"
            : "cannot log in",
        reply);
}

[[nodiscard]] static bool
connect_to_host(sk_amqp_t *amqp)
{
    amqp->connection = amqp_new_connection();
    if (amqp->connection == nullptr) {
        sk_amqp_fail_with_status(amqp, "cannot connect", AMQP_STATUS_NO_MEMORY);
        return false;
    }
    if (!open_socket(amqp) || !log_in(amqp)) {
        return false;
    }
    sk_amqp_set_rpc_timeout(amqp, SK_CONNECT_STEP_TIMEOUT_MS);
    amqp_channel_open(amqp->connection, SK_AMQP_CHANNEL);
    if (!sk_amqp_check_reply(amqp, "cannot open a channel", amqp_get_rpc_reply(amqp->connection))) {
        return false;
    }
    amqp_confirm_select(amqp->connection, SK_AMQP_CHANNEL);
    if (!sk_amqp_check_reply(amqp, "cannot enable publisher confirms",
                             amqp_get_rpc_reply(amqp->connection))) {
        return false;
    }
    sk_amqp_set_rpc_timeout(amqp, RPC_TIMEOUT_MS);
    amqp->connected_ms = sk_get_monotonic_ms();
    return true;
}

bool
sk_amqp_connect(sk_amqp_t *amqp)
{
    struct pollfd cancel;

    if (sk_get_monotonic_ms() < amqp->backoff.until_ms) {
        return false;
    }
    for (size_t attempt = 0; attempt < amqp->address->url.host_count; attempt++) {
        if (!sk_net_wait(&cancel, 0, amqp->cancel_fd, 0)) {
            sk_amqp_set_error(amqp, "cancelled before connecting");
            return false;
        }
        if (connect_to_host(amqp)) {
            return true;
        }
    }
    sk_net_back_off(&amqp->backoff);
    return false;
}
