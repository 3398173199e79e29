/* A blocking RabbitMQ client with deadlines and failover. It is not thread-safe. */
#ifndef SK_CLIENTS_AMQP_CLIENT_H
#define SK_CLIENTS_AMQP_CLIENT_H

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#else
#include <amqp.h>
#endif

#include "clients/amqp/publish.h"
#include "clients/net/address.h"

constexpr int SK_AMQP_CHANNEL = 1;

/*
 * Creates a client, which connects on first use; null if out of memory. `address` must outlive it.
 * `heartbeat_s` is zero for a client that only publishes, so that it can stay idle. `cancel_fd`,
 * unless -1, interrupts every wait once it is readable.
 */
[[nodiscard]] sk_amqp_t *sk_amqp_open(const sk_address_t *address, int heartbeat_s, int cancel_fd);
void sk_amqp_close(sk_amqp_t *amqp);

/*
 * Handles pending frames, then connects if necessary, trying each host unless it is backing off.
 * Returns whether SK_AMQP_CHANNEL is open in confirm mode and not blocked by a resource alarm.
 * Deliveries are discarded, so a consumer calls this only while disconnected.
 */
[[nodiscard]] bool sk_amqp_ensure_connected(sk_amqp_t *amqp);

/* The librabbitmq connection, with an RPC timeout set; null while disconnected. */
amqp_connection_state_t sk_amqp_get_connection(const sk_amqp_t *amqp);

/* Whether the last RPC succeeded. If not, records the error for `operation` and disconnects. */
[[nodiscard]] bool sk_amqp_check_rpc(sk_amqp_t *amqp, const char *operation);

/* Disconnects without a handshake, records `reason`, and backs off. */
void sk_amqp_disconnect(sk_amqp_t *amqp, const char *reason);

/* The latest error message, which names the host and contains no secret. */
const char *sk_amqp_get_error(const sk_amqp_t *amqp);

/* The broker's code for that error, such as AMQP_NOT_FOUND; zero if the broker sent none. */
int sk_amqp_get_reply_code(const sk_amqp_t *amqp);

/* Whether a resource alarm has blocked the connection. Only a publisher is told of one. */
bool sk_amqp_is_blocked(const sk_amqp_t *amqp);

/* Allows the next connection at once, after a disconnection that the caller expected. */
void sk_amqp_reset_backoff(sk_amqp_t *amqp);

#endif
