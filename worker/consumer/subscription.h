/* A subscription to one queue. It owns the unacknowledged deliveries and their parts. */
#ifndef SK_WORKER_CONSUMER_SUBSCRIPTION_H
#define SK_WORKER_CONSUMER_SUBSCRIPTION_H

#include "core/protocol/message.h"
#include "clients/amqp/client.h"
#include "core/base/list.h"

constexpr int SK_HEARTBEAT_S = 2;

typedef struct {
    sk_buf_t body;
    int64_t sent_at_ms;
    size_t parts_end; /* the index in the subscription's `parts` after its last part */
    bool must_park;
} sk_delivery_t;

typedef struct {
    sk_amqp_t *amqp;
    SK_LIST(sk_delivery_t) deliveries;
    SK_LIST(sk_part_t) parts;
    size_t weight;
    size_t bytes;
    uint64_t last_tag;
    int64_t heartbeat_at_ms;
} sk_subscription_t;

/* Connects, declares the topology and starts consuming. The subscription must be empty. */
[[nodiscard]] bool sk_subscription_subscribe(sk_subscription_t *subscription, uint32_t queue);

static inline bool
sk_subscription_is_subscribed(const sk_subscription_t *subscription)
{
    return sk_amqp_get_connection(subscription->amqp) != nullptr;
}

/* Waits up to `wait_ms` for a message, then receives the available ones until it is full. */
[[nodiscard]] bool sk_subscription_receive(sk_subscription_t *subscription, int64_t wait_ms);
[[nodiscard]] bool sk_subscription_is_full(const sk_subscription_t *subscription);

/* Sends an AMQP heartbeat if one is due. Call it during other long work. */
void sk_subscription_send_heartbeat(sk_subscription_t *subscription);

/* Acknowledges every delivery, and clears the subscription. */
void sk_subscription_acknowledge(sk_subscription_t *subscription);

/* Frees the deliveries. The broker redelivers them after the connection closes. */
void sk_subscription_clear(sk_subscription_t *subscription);

#endif
