/* Internal to clients/amqp: the client's state, connecting and disconnecting. */
#ifndef SK_CLIENTS_AMQP_CONNECTION_H
#define SK_CLIENTS_AMQP_CONNECTION_H

#include "clients/amqp/client.h"
#include "clients/net/socket.h"

struct sk_amqp_s {
    const sk_address_t *address;
    int heartbeat_s;
    int cancel_fd;

    amqp_connection_state_t connection;
    struct ssl_st *tls_session; /* owned by `connection`; null without TLS */
    size_t host_index;          /* the connected host, or the next to try */
    int64_t connected_ms;
    bool blocked;
    int reply_code;             /* of the close method that `error` describes; otherwise zero */
    uint64_t published_count;   /* the last sequence number on the channel */
    bool expects_return_header; /* the next header frame is a returned message's */
    sk_buf_t output;            /* the encoded frames of the current sk_amqp_publish call */
    sk_backoff_t backoff;
    char error[SK_ERROR_SIZE];
};

/* Records an error message, prefixed with the host. The connection stays open. */
[[gnu::format(printf, 2, 3)]]
void sk_amqp_set_error(sk_amqp_t *amqp, const char *format, ...);

void sk_amqp_set_rpc_timeout(sk_amqp_t *amqp, int64_t timeout_ms);

/* Closes the socket without a handshake, and keeps the recorded error. */
void sk_amqp_drop_connection(sk_amqp_t *amqp);

/* Returns whether `reply` is a success. If not, records the error for `operation` and disconnects.
 */
[[nodiscard]] bool sk_amqp_check_reply(sk_amqp_t *amqp, const char *operation,
                                       amqp_rpc_reply_t reply);

/* Disconnects, and records the reply text of `method`: normally a channel or connection close. */
void sk_amqp_fail_with_method(sk_amqp_t *amqp, const char *operation, const amqp_method_t *method);

/* Disconnects, and records librabbitmq's error `status`. */
void sk_amqp_fail_with_status(sk_amqp_t *amqp, const char *operation, int status);

/* Tries each host in order. Returns false at once while backing off. */
[[nodiscard]] bool sk_amqp_connect(sk_amqp_t *amqp);

#endif
