/* A non-blocking TCP or TLS connection. */
#include "clients/net/stream.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* glibc's resolver thread accesses this until the lookup ends. */
struct sk_lookup_s {
    struct gaicb request;
    struct addrinfo hints;
    sk_host_t host;
    char port[sizeof("65535")];
};

static bool
set_error(sk_stream_t *stream, const char *operation, const char *cause)
{
    snprintf(stream->error, sizeof(stream->error), "%s: %s", operation, cause);
    return false;
}

static bool
set_system_error(sk_stream_t *stream, const char *operation, int error_number)
{
    char storage[64];

    return set_error(stream, operation,
                     error_number == 0 ? "closed by the server"
                                       : strerror_r(error_number, storage, sizeof(storage)));
}

static int
start_lookup(sk_stream_t *stream)
{
    struct sk_lookup_s *lookup = calloc(1, sizeof(*lookup));

    if (lookup == nullptr) {
        return EAI_MEMORY;
    }
    stream->lookup = lookup;
    lookup->host = stream->host;
    snprintf(lookup->port, sizeof(lookup->port), "%u", stream->host.port);
    lookup->hints = (struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    if (sk_net_is_numeric(&stream->host)) {
        return getaddrinfo(lookup->host.name, lookup->port, &lookup->hints,
                           &lookup->request.ar_result);
    }
    lookup->request = (struct gaicb){
        .ar_name = lookup->host.name, .ar_service = lookup->port, .ar_request = &lookup->hints};
    int status = getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){&lookup->request}, 1, nullptr);
    return status == 0 ? EAI_INPROGRESS : status;
}

/*
 * gai_cancel acquires glibc's lock, which makes a finished lookup's result visible to this thread.
 */
static int
get_lookup_status(struct gaicb *request)
{
    bool running = gai_error(request) == EAI_INPROGRESS || gai_cancel(request) == EAI_NOTCANCELED;

    return running ? EAI_INPROGRESS : gai_error(request);
}

/* A lookup outlives an attempt that timed out, so that the next attempt can use its result. */
static bool
resolve_host(sk_stream_t *stream)
{
    int status = stream->lookup == nullptr ? start_lookup(stream)
                                           : get_lookup_status(&stream->lookup->request);

    stream->state = SK_STREAM_RESOLVING;
    if (status == EAI_INPROGRESS) {
        return true;
    }
    stream->addresses = status == 0 ? stream->lookup->request.ar_result : nullptr;
    free(stream->lookup);
    stream->lookup = nullptr;
    stream->untried_count = SIZE_MAX;
    return status == 0 || set_error(stream, "cannot resolve the host name", gai_strerror(status));
}

static const struct addrinfo *
get_next_address(sk_stream_t *stream)
{
    const struct addrinfo *address = stream->addresses;
    size_t count = 1;

    for (const struct addrinfo *other = address->ai_next; other != nullptr;
         other = other->ai_next) {
        count++;
    }
    stream->untried_count = (stream->untried_count < count ? stream->untried_count : count) - 1;
    for (size_t skip = stream->address_index++ % count; skip > 0; skip--) {
        address = address->ai_next;
    }
    return address;
}

static bool
start_connect(sk_stream_t *stream)
{
    stream->state = SK_STREAM_RESOLVING;
    while (stream->untried_count > 0) {
        const struct addrinfo *address = get_next_address(stream);
        int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd >= 0 &&
            (connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS)) {
            sk_net_set_socket_options(fd);
            stream->fd = fd;
            stream->state = SK_STREAM_CONNECTING;
            stream->needs_write = true;
            return true;
        }
        set_system_error(stream, "cannot connect", errno);
        if (fd >= 0) {
            close(fd);
        }
    }
    return false;
}

static bool
finish_connect(sk_stream_t *stream)
{
    struct pollfd event = {.fd = stream->fd, .events = POLLOUT};
    int error_number = 0;

    if (poll(&event, 1, 0) <= 0) {
        return true;
    }
    getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error_number, &(socklen_t){sizeof(error_number)});
    if (error_number != 0) {
        set_system_error(stream, "cannot connect", error_number);
        close(stream->fd);
        return start_connect(stream);
    }
    stream->address_index--; /* the next connection tries this address first */
    stream->needs_write = false;
    stream->state = stream->tls != nullptr ? SK_STREAM_HANDSHAKING : SK_STREAM_OPEN;
    return true;
}

/* Converts an SSL call's `result` to the return value of sk_stream_read. */
static ssize_t
check_tls_result(sk_stream_t *stream, int result, const char *operation)
{
    int system_error = errno;
    int kind = SSL_get_error(stream->session, result);

    stream->needs_write = kind == SSL_ERROR_WANT_WRITE;
    if (kind == SSL_ERROR_NONE || kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE) {
        return result > 0 ? result : 0;
    }
    long verify_result = SSL_get_verify_result(stream->session);
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    if (verify_result != X509_V_OK) {
        set_error(stream, "the TLS certificate is refused (check the host name and ca_file)",
                  X509_verify_cert_error_string(verify_result));
    } else if (reason != nullptr) {
        set_error(stream, operation, reason);
    } else {
        set_system_error(stream, operation, kind == SSL_ERROR_SYSCALL ? system_error : 0);
    }
    ERR_clear_error();
    return -1;
}

static bool
continue_handshake(sk_stream_t *stream)
{
    if (stream->session == nullptr) {
        SSL *session = stream->session = SSL_new(stream->tls);
        if (session == nullptr || SSL_set_fd(session, stream->fd) != 1 ||
            !sk_net_expect_host(SSL_get0_param(session), &stream->host) ||
            (!sk_net_is_numeric(&stream->host) &&
             SSL_set_tlsext_host_name(session, stream->host.name) != 1)) {
            return set_system_error(stream, "cannot start TLS", ENOMEM);
        }
    }
    ERR_clear_error();
    ssize_t result = check_tls_result(stream, SSL_connect(stream->session), "TLS handshake failed");
    if (result > 0) {
        stream->state = SK_STREAM_OPEN;
    }
    return result >= 0;
}

bool
sk_stream_connect(sk_stream_t *stream)
{
    if (stream->state <= SK_STREAM_RESOLVING &&
        (!resolve_host(stream) || (stream->addresses != nullptr && !start_connect(stream)))) {
        return false;
    }
    if (stream->state == SK_STREAM_CONNECTING && !finish_connect(stream)) {
        return false;
    }
    return stream->state != SK_STREAM_HANDSHAKING || continue_handshake(stream);
}

static ssize_t
check_tcp_result(sk_stream_t *stream, ssize_t result)
{
    if (result > 0 || (result < 0 && (errno == EAGAIN || errno == EINTR))) {
        return result > 0 ? result : 0;
    }
    set_system_error(stream, "connection lost", result == 0 ? 0 : errno);
    return -1;
}

ssize_t
sk_stream_read(sk_stream_t *stream, char *bytes, size_t size)
{
    if (stream->session == nullptr) {
        return check_tcp_result(stream, recv(stream->fd, bytes, size, 0));
    }
    ERR_clear_error();
    return check_tls_result(stream, SSL_read(stream->session, bytes, (int) size),
                            "connection lost");
}

ssize_t
sk_stream_write(sk_stream_t *stream, const char *bytes, size_t len)
{
    if (stream->session == nullptr) {
        return check_tcp_result(stream, send(stream->fd, bytes, len, MSG_NOSIGNAL));
    }
    ERR_clear_error();
    int result = SSL_write(stream->session, bytes, len < INT_MAX ? (int) len : INT_MAX);
    return check_tls_result(stream, result, "connection lost");
}

void
sk_stream_close(sk_stream_t *stream)
{
    SSL_free(stream->session);
    if (stream->state >= SK_STREAM_CONNECTING) {
        close(stream->fd);
    }
    if (stream->addresses != nullptr) {
        freeaddrinfo(stream->addresses);
    }
    stream->session = nullptr;
    stream->addresses = nullptr;
    stream->needs_write = false;
    stream->state = SK_STREAM_CLOSED;
}

void
sk_stream_free(sk_stream_t *stream)
{
    sk_stream_close(stream);
    /* A running lookup cannot be cancelled, so its memory is deliberately leaked. */
    if (stream->lookup != nullptr && gai_cancel(&stream->lookup->request) != EAI_NOTCANCELED) {
        if (stream->lookup->request.ar_result != nullptr) {
            freeaddrinfo(stream->lookup->request.ar_result);
        }
        free(stream->lookup);
    }
    stream->lookup = nullptr;
}
