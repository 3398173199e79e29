/* Receives deliveries frame by frame, so that every wait has a timeout. */
#include "worker/consumer/subscription.h"

#include <sys/time.h>

#include "clients/net/clock.h"
#include "core/protocol/probe.h"
#include "worker/consumer/transaction.h"
#include "worker/amqp/broker.h"

/*
 * Must be equal in all running workers: the broker preserves the order of a lost consumer's
 * messages only if its successor receives them all at once. Also a quorum queue's maximum.
 */
constexpr int PREFETCH = 2000;

constexpr int FRAME_TIMEOUT_MS = 5000;
constexpr size_t FULL_BYTES = (size_t) 1 << 20;

/* Above any valid message. A longer one is truncated to this size and parked. */
constexpr size_t MESSAGE_MAX_BYTES = 4 * SK_MESSAGE_FULL_BYTES;

static bool
fail_and_disconnect(sk_subscription_t *subscription, const char *reason)
{
    sk_amqp_disconnect(subscription->amqp, reason);
    return sk_fail("%s", sk_amqp_get_error(subscription->amqp));
}

bool
sk_subscription_subscribe(sk_subscription_t *subscription, uint32_t queue)
{
    sk_name_t name = sk_format_queue_name(queue);

    if (!sk_broker_declare(subscription->amqp) ||
        !sk_broker_bind_format(subscription->amqp, queue)) {
        return sk_subscription_is_subscribed(subscription) &&
               fail_and_disconnect(subscription, sk_get_error());
    }
    return sk_broker_consume(subscription->amqp, name.text, PREFETCH);
}

static int
read_frame(const sk_subscription_t *subscription, amqp_frame_t *frame, int64_t wait_ms)
{
    struct timeval timeout = {wait_ms / 1000, wait_ms % 1000 * 1000};

    amqp_maybe_release_buffers(sk_amqp_get_connection(subscription->amqp));
    return amqp_simple_wait_frame_noblock(sk_amqp_get_connection(subscription->amqp), frame,
                                          &timeout);
}

static bool
expect_frame(sk_subscription_t *subscription, amqp_frame_t *frame, uint8_t type)
{
    int status = read_frame(subscription, frame, FRAME_TIMEOUT_MS);

    if (status != AMQP_STATUS_OK) {
        return fail_and_disconnect(subscription, amqp_error_string2(status));
    }
    return frame->frame_type == type ||
           fail_and_disconnect(subscription, "a delivery is truncated");
}

static bool
read_body(sk_subscription_t *subscription, sk_delivery_t *delivery)
{
    amqp_frame_t frame;

    if (!expect_frame(subscription, &frame, AMQP_FRAME_HEADER)) {
        return false;
    }
    uint64_t size = frame.payload.properties.body_size;
    for (uint64_t read = 0; read < size; read += frame.payload.body_fragment.len) {
        if (!expect_frame(subscription, &frame, AMQP_FRAME_BODY)) {
            return false;
        }
        if (read < MESSAGE_MAX_BYTES) {
            sk_buf_add(&delivery->body, frame.payload.body_fragment.bytes,
                       frame.payload.body_fragment.len);
        }
    }
    delivery->must_park = size > MESSAGE_MAX_BYTES;
    return true;
}

static void
free_parts_from(sk_subscription_t *subscription, size_t first)
{
    while (subscription->parts.count > first) {
        sk_part_free(&subscription->parts.at[--subscription->parts.count]);
    }
}

/* A probe or a malformed message yields no parts. */
static void
read_parts(sk_subscription_t *subscription, sk_delivery_t *delivery)
{
    sk_reader_t in = sk_message_open(sk_buf_get_text(&delivery->body), &delivery->sent_at_ms);
    size_t first = subscription->parts.count;
    sk_part_t part;

    while (!delivery->must_park && sk_message_read_part(&in, &part)) {
        if (!sk_part_is_probe(&part)) {
            sk_list_add(&subscription->parts, &part);
            subscription->weight += sk_part_get_weight(&part);
        }
    }
    if (!sk_wire_is_complete(&in)) {
        sk_warn("parking a message that cannot be read; see `seckill parked list`");
        free_parts_from(subscription, first);
        delivery->must_park = true;
        delivery->sent_at_ms = sk_get_realtime_ms();
    }
    delivery->parts_end = subscription->parts.count;
}

static bool
receive_delivery(sk_subscription_t *subscription, const amqp_frame_t *frame)
{
    sk_delivery_t delivery = {};

    if (frame->frame_type != AMQP_FRAME_METHOD ||
        frame->payload.method.id != AMQP_BASIC_DELIVER_METHOD) {
        return fail_and_disconnect(subscription, "the broker ended the subscription");
    }
    subscription->last_tag =
        ((const amqp_basic_deliver_t *) frame->payload.method.decoded)->delivery_tag;
    if (!read_body(subscription, &delivery)) {
        sk_buf_free(&delivery.body);
        return false;
    }
    read_parts(subscription, &delivery);
    sk_list_add(&subscription->deliveries, &delivery);
    subscription->bytes += delivery.body.len;
    return !(delivery.body.failed || subscription->parts.memory.failed ||
             subscription->deliveries.memory.failed) ||
           fail_and_disconnect(subscription, "out of memory");
}

bool
sk_subscription_is_full(const sk_subscription_t *subscription)
{
    return subscription->weight >= SK_TRANSACTION_WEIGHT_MAX || subscription->bytes >= FULL_BYTES ||
           subscription->deliveries.count >= PREFETCH;
}

bool
sk_subscription_receive(sk_subscription_t *subscription, int64_t wait_ms)
{
    amqp_frame_t frame;

    for (; !sk_subscription_is_full(subscription); wait_ms = 0) {
        int status = read_frame(subscription, &frame, wait_ms);
        if (status == AMQP_STATUS_TIMEOUT) {
            break;
        }
        if (status != AMQP_STATUS_OK) {
            return fail_and_disconnect(subscription, amqp_error_string2(status));
        }
        if (!receive_delivery(subscription, &frame)) {
            return false;
        }
    }
    return true;
}

/* The library sends heartbeats only while it waits for a frame. */
void
sk_subscription_send_heartbeat(sk_subscription_t *subscription)
{
    int64_t now_ms = sk_get_monotonic_ms();

    if (sk_subscription_is_subscribed(subscription) &&
        now_ms - subscription->heartbeat_at_ms >= SK_HEARTBEAT_S * 250) {
        subscription->heartbeat_at_ms = now_ms;
        int status = amqp_send_frame(sk_amqp_get_connection(subscription->amqp),
                                     &(amqp_frame_t){.frame_type = AMQP_FRAME_HEARTBEAT});
        if (status != AMQP_STATUS_OK) {
            sk_amqp_disconnect(subscription->amqp, amqp_error_string2(status));
        }
    }
}

void
sk_subscription_acknowledge(sk_subscription_t *subscription)
{
    if (sk_subscription_is_subscribed(subscription)) {
        int status = amqp_basic_ack(sk_amqp_get_connection(subscription->amqp), SK_AMQP_CHANNEL,
                                    subscription->last_tag, true);
        if (status != AMQP_STATUS_OK) {
            sk_amqp_disconnect(subscription->amqp, amqp_error_string2(status));
        }
    }
    sk_subscription_clear(subscription);
}

void
sk_subscription_clear(sk_subscription_t *subscription)
{
    free_parts_from(subscription, 0);
    for (size_t i = 0; i < subscription->deliveries.count; i++) {
        sk_buf_free(&subscription->deliveries.at[i].body);
    }
    sk_list_free(&subscription->deliveries);
    sk_list_free(&subscription->parts);
    subscription->weight = 0;
    subscription->bytes = 0;
}
