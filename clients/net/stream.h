/*
 * A non-blocking TCP or TLS connection, including its DNS lookup. A stream owns its socket until
 * sk_stream_free, and is not thread-safe.
 */
#ifndef SK_CLIENTS_NET_STREAM_H
#define SK_CLIENTS_NET_STREAM_H

#include <netdb.h>

#include "clients/net/socket.h"

typedef enum {
    SK_STREAM_CLOSED,
    SK_STREAM_RESOLVING,
    SK_STREAM_CONNECTING,
    SK_STREAM_HANDSHAKING,
    SK_STREAM_OPEN
} sk_stream_state_e;

/* To initialize, zero it and set `host` and `tls`. */
typedef struct {
    sk_host_t host;
    struct ssl_ctx_st *tls;

    sk_stream_state_e state;
    int fd;           /* from SK_STREAM_CONNECTING on */
    bool needs_write; /* the last call is waiting for POLLOUT */
    char error[160];

    struct ssl_st *session;
    struct sk_lookup_s *lookup;
    struct addrinfo *addresses;
    size_t untried_count; /* addresses that this attempt may still try */
    size_t address_index; /* advances past each address that failed or timed out */
} sk_stream_t;

/* Advances `state` towards SK_STREAM_OPEN without blocking. On failure sets `error`. */
[[nodiscard]] bool sk_stream_connect(sk_stream_t *stream);

/* Each returns the byte count, 0 if it would block, or -1 with `error` set. */
ssize_t sk_stream_read(sk_stream_t *stream, char *bytes, size_t size);
ssize_t sk_stream_write(sk_stream_t *stream, const char *bytes, size_t len);

/* A closed stream can connect again, and repeats the DNS lookup when it does. */
void sk_stream_close(sk_stream_t *stream);
void sk_stream_free(sk_stream_t *stream);

#endif
