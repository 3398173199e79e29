/* Socket helpers for the Redis and RabbitMQ clients. */
#include "clients/net/socket.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/x509v3.h>
#include <stdarg.h>
#include <stdio.h>

#include "clients/net/clock.h"

constexpr int KEEPALIVE_IDLE_S = 5;
constexpr int KEEPALIVE_INTERVAL_S = 2;
constexpr int USER_TIMEOUT_MS = 10000;
constexpr int POLL_TIMEOUT_MAX_MS = 1000;

static void
set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

void
sk_net_set_socket_options(int fd)
{
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, USER_TIMEOUT_MS);
}

bool
sk_net_is_numeric(const sk_host_t *host)
{
    struct in6_addr bytes;

    return inet_pton(AF_INET, host->name, &bytes) == 1 ||
           inet_pton(AF_INET6, host->name, &bytes) == 1;
}

bool
sk_net_expect_host(X509_VERIFY_PARAM *parameters, const sk_host_t *host)
{
    X509_VERIFY_PARAM_set_hostflags(parameters, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return sk_net_is_numeric(host) ? X509_VERIFY_PARAM_set1_ip_asc(parameters, host->name) == 1
                                   : X509_VERIFY_PARAM_set1_host(parameters, host->name, 0) == 1;
}

bool
sk_net_wait(struct pollfd *fds, size_t count, int cancel_fd, int64_t deadline_ms)
{
    int64_t remaining_ms = deadline_ms - sk_get_monotonic_ms();

    fds[count] = (struct pollfd){.fd = cancel_fd, .events = POLLIN};
    poll(fds, count + 1,
         remaining_ms < 0                     ? 0
         : remaining_ms < POLL_TIMEOUT_MAX_MS ? remaining_ms
                                              : POLL_TIMEOUT_MAX_MS);
    return fds[count].revents == 0;
}

/* The clock's low digits differ enough between processes to serve as jitter. */
void
sk_net_back_off(sk_backoff_t *backoff)
{
    int64_t now_ns = sk_clock_get_ns(CLOCK_MONOTONIC);

    sk_backoff_extend(backoff, now_ns / 1000000, (uint64_t) now_ns);
}

void
sk_net_format_error(char error[SK_ERROR_SIZE], const char *server, const sk_host_t *host,
                    const char *format, ...)
{
    char line[SK_ERROR_SIZE];
    va_list args;
    bool ipv6 = strchr(host->name, ':') != nullptr;

    int len = snprintf(line, sizeof(line), "%s %s%s%s:%u: ", server, ipv6 ? "[" : "", host->name,
                       ipv6 ? "]" : "", host->port);
    va_start(args, format);
    vsnprintf(line + len, sizeof(line) - (size_t) len, format, args);
    va_end(args);
    for (char *cursor = line; *cursor != '\0'; cursor++) {
        *cursor = (char) (*cursor >= ' ' && *cursor <= '~' ? *cursor : '?');
    }
    memcpy(error, line, strlen(line) + 1);
}
