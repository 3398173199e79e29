#include "worker/events/overflow.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/time.h>

#include "worker/amqp/broker.h"
#include "worker/runtime/log.h"

/* A full quorum queue accepts messages again only once it is below 80% of its limit. */
constexpr int DROPPED_PERCENT = 25;
constexpr int PREFETCH_MAX = 2000;
constexpr int DELIVERY_TIMEOUT_S = 2;

/* Returns the next delivery's tag, or zero on a timeout or an error. Skips all other frames. */
static uint64_t
receive_delivery_tag(amqp_connection_state_t connection)
{
    amqp_frame_t frame;

    do {
        amqp_maybe_release_buffers(connection);
        if (amqp_simple_wait_frame_noblock(connection, &frame,
                                           &(struct timeval){.tv_sec = DELIVERY_TIMEOUT_S}) !=
            AMQP_STATUS_OK) {
            return 0;
        }
    } while (frame.frame_type != AMQP_FRAME_METHOD ||
             frame.payload.method.id != AMQP_BASIC_DELIVER_METHOD);
    return ((const amqp_basic_deliver_t *) frame.payload.method.decoded)->delivery_tag;
}

/* Acknowledges up to `count` messages. Closing the channel then requeues the other deliveries. */
static bool
drop_oldest_events(sk_amqp_t *amqp, int64_t count)
{
    int64_t dropped_count = 0;

    if (!sk_broker_consume(amqp, SK_EVENTS_EXCHANGE, (uint16_t) MIN(count, PREFETCH_MAX))) {
        return false;
    }
    amqp_connection_state_t connection = sk_amqp_get_connection(amqp);
    for (uint64_t tag; dropped_count < count && (tag = receive_delivery_tag(connection)) != 0 &&
                       amqp_basic_ack(connection, SK_AMQP_CHANNEL, tag, false) == AMQP_STATUS_OK;) {
        dropped_count++;
    }
    amqp_channel_close(connection, SK_AMQP_CHANNEL, AMQP_REPLY_SUCCESS);
    sk_amqp_disconnect(amqp, "the subscription to " SK_EVENTS_EXCHANGE " has ended");
    sk_amqp_reset_backoff(amqp);
    sk_log("dropped the oldest %" PRId64 " events of the full queue " SK_EVENTS_EXCHANGE
           ", because a policy has replaced its drop-head; `seckill events` still prints them",
           dropped_count);
    return true;
}

bool
sk_events_resolve_overflow(sk_amqp_t *amqp, const sk_publication_t *event)
{
    sk_publication_t copy = *event;
    sk_queue_size_t size = {};

    /* A nack may have closed the connection. */
    sk_amqp_reset_backoff(amqp);
    copy.exchange = SK_EVENTS_QUEUE_EXCHANGE;
    if (sk_broker_publish(amqp, &copy, 1)) {
        return sk_fail("a queue of the shop's that is bound to " SK_EVENTS_EXCHANGE
                       " refuses %s: it is full or has no leader",
                       event->routing_key);
    }
    if (copy.status != SK_PUBLISH_REFUSED ||
        !sk_broker_get_queue_size(amqp, SK_EVENTS_EXCHANGE, &size)) {
        return false;
    }
    /* A queue without a leader reports no messages. */
    return size.messages > 0 ? drop_oldest_events(amqp, size.messages * DROPPED_PERCENT / 100 + 1)
                             : sk_fail("the queue " SK_EVENTS_EXCHANGE " refuses events: it has no "
                                       "leader, or all of its messages are unacknowledged");
}
