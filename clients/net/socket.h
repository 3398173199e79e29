/* Socket helpers for the Redis and RabbitMQ clients. */
#ifndef SK_CLIENTS_NET_SOCKET_H
#define SK_CLIENTS_NET_SOCKET_H

#include <openssl/x509_vfy.h>
#include <poll.h>

#include "core/base/backoff.h"
#include "clients/net/address.h"

/* The timeout of each step of connecting: DNS, TCP, TLS and login. */
constexpr int SK_CONNECT_STEP_TIMEOUT_MS = 1000;

/* Sets TCP_NODELAY, and the keepalive and user timeouts that detect a dead peer. */
void sk_net_set_socket_options(int fd);

/* Requires the peer's certificate to match `host`, which is a name or an IP address. */
[[nodiscard]] bool sk_net_expect_host(X509_VERIFY_PARAM *parameters, const sk_host_t *host);
[[nodiscard]] bool sk_net_is_numeric(const sk_host_t *host);

/*
 * Polls `count` entries of `fds` until an event, a signal or `deadline_ms`. `fds` must have `count`
 * + 1 entries. Returns false if `cancel_fd` is readable.
 */
[[nodiscard]] bool sk_net_wait(struct pollfd *fds, size_t count, int cancel_fd,
                               int64_t deadline_ms);

void sk_net_back_off(sk_backoff_t *backoff);

/* Writes "SERVER HOST:PORT: " and the message, with all but printable ASCII replaced by '?'. */
[[gnu::format(printf, 4, 5)]]
void sk_net_format_error(char error[SK_ERROR_SIZE], const char *server, const sk_host_t *host,
                         const char *format, ...);

#endif
