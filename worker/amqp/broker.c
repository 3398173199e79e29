/* Declares the broker's topology and publishes to it. */
#include "worker/amqp/broker.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "clients/net/clock.h"
#include "core/protocol/route.h"
#include "core/protocol/probe.h"
#include "worker/runtime/log.h"

constexpr int PUBLISH_TIMEOUT_MS = 3000;
constexpr int64_t GIB = INT64_C(1) << 30;
constexpr int64_t DAY_MS = INT64_C(24) * 3600 * 1000;

/* Each lost connection counts as a delivery, and RabbitMQ 3.10 treats -1 as a limit of zero. */
constexpr int DELIVERY_LIMIT = 1'000'000'000;

/* From RabbitMQ 4.3, how long a lost node's consumer stays active. The default is 60 s. */
constexpr int CONSUMER_DISCONNECTED_TIMEOUT_MS = 100;

constexpr int OVERFLOW_PROBE_EXPIRES_MS = 60000;
constexpr int EVENTS_MAX = 250000;
constexpr int DELAYS_MAX = 10'000'000;

static amqp_table_entry_t
make_text_argument(const char *name, const char *value)
{
    return (amqp_table_entry_t){
        amqp_cstring_bytes(name),
        {.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = amqp_cstring_bytes(value)}};
}

static amqp_table_entry_t
make_number_argument(const char *name, int64_t value)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {.kind = AMQP_FIELD_KIND_I64, .value.i64 = value}};
}

static bool
propagate_client_error(sk_amqp_t *amqp)
{
    return sk_fail("%s", sk_amqp_get_error(amqp));
}

static bool
check_rpc(sk_amqp_t *amqp, const char *operation)
{
    if (!sk_amqp_check_rpc(amqp, operation)) {
        return propagate_client_error(amqp);
    }
    amqp_maybe_release_buffers(sk_amqp_get_connection(amqp));
    return true;
}

bool
sk_broker_connect(sk_amqp_t *amqp)
{
    return sk_amqp_ensure_connected(amqp) || propagate_client_error(amqp);
}

static bool
declare_exchange(sk_amqp_t *amqp, const char *name, const char *type, bool auto_delete)
{
    amqp_exchange_declare(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL, amqp_cstring_bytes(name),
                          amqp_cstring_bytes(type), false, true, auto_delete, false,
                          amqp_empty_table);
    return check_rpc(amqp, "declaring an exchange");
}

static bool
declare_queue(sk_amqp_t *amqp, const char *name, amqp_table_entry_t *arguments, size_t count)
{
    amqp_queue_declare(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL, amqp_cstring_bytes(name),
                       false, true, false, false, (amqp_table_t){(int) count, arguments});
    return check_rpc(amqp, "declaring a queue");
}

static bool
bind_queue(sk_amqp_t *amqp, const char *queue, const char *exchange, const char *key)
{
    amqp_queue_bind(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL, amqp_cstring_bytes(queue),
                    amqp_cstring_bytes(exchange), amqp_cstring_bytes(key), amqp_empty_table);
    return check_rpc(amqp, "binding a queue");
}

bool
sk_broker_declare_parked_queue(sk_amqp_t *amqp)
{
    amqp_table_entry_t arguments[] = {
        make_text_argument("x-queue-type", "quorum"),
        make_text_argument("x-overflow", "reject-publish"),
        make_number_argument("x-max-length-bytes", GIB),
        make_number_argument("x-delivery-limit", DELIVERY_LIMIT),
    };
    return sk_broker_connect(amqp) &&
           declare_queue(amqp, SK_PARKED_QUEUE, arguments, SK_COUNT(arguments));
}

bool
sk_broker_declare_events_queue(sk_amqp_t *amqp)
{
    amqp_table_entry_t arguments[] = {
        make_text_argument("x-queue-type", "quorum"),
        make_text_argument("x-overflow", "drop-head"),
        make_number_argument("x-max-length", EVENTS_MAX),
        make_number_argument("x-delivery-limit", DELIVERY_LIMIT),
    };
    return sk_broker_connect(amqp) && declare_exchange(amqp, SK_EVENTS_EXCHANGE, "topic", false) &&
           declare_queue(amqp, SK_EVENTS_EXCHANGE, arguments, SK_COUNT(arguments)) &&
           bind_queue(amqp, SK_EVENTS_EXCHANGE, SK_EVENTS_EXCHANGE, "#") &&
           declare_exchange(amqp, SK_EVENTS_QUEUE_EXCHANGE, "fanout", false) &&
           bind_queue(amqp, SK_EVENTS_EXCHANGE, SK_EVENTS_QUEUE_EXCHANGE, "");
}

/*
 * From RabbitMQ 4.3, a declaration must agree with the existing queue on whether it has
 * x-consumer-disconnected-timeout. The queues that seckill 0.1 declared do not, and cannot be
 * changed without losing their messages. This remembers the form that the broker last accepted.
 */
static atomic_bool lacks_disconnected_timeout[SK_QUEUE_COUNT];

static bool
declare_sales_queue_as(sk_amqp_t *amqp, const char *name, bool omits_disconnected_timeout)
{
    amqp_table_entry_t arguments[] = {
        make_text_argument("x-queue-type", "quorum"),
        make_text_argument("x-overflow", "reject-publish"),
        make_number_argument("x-max-length-bytes", 4 * GIB),
        make_number_argument("x-delivery-limit", DELIVERY_LIMIT),
        make_text_argument("x-dead-letter-exchange", ""),
        make_text_argument("x-dead-letter-routing-key", SK_PARKED_QUEUE),
        make_text_argument("x-dead-letter-strategy", "at-least-once"),
        {amqp_cstring_bytes("x-single-active-consumer"),
         {.kind = AMQP_FIELD_KIND_BOOLEAN, .value.boolean = true}},
        make_number_argument("x-consumer-disconnected-timeout", CONSUMER_DISCONNECTED_TIMEOUT_MS),
    };
    return sk_broker_connect(amqp) &&
           declare_queue(amqp, name, arguments, SK_COUNT(arguments) - omits_disconnected_timeout);
}

bool
sk_broker_declare_sales_queue(sk_amqp_t *amqp, uint32_t queue)
{
    sk_name_t name = sk_format_queue_name(queue);
    bool omits_timeout = lacks_disconnected_timeout[queue];

    if (!declare_sales_queue_as(amqp, name.text, omits_timeout)) {
        if (sk_amqp_get_reply_code(amqp) != AMQP_PRECONDITION_FAILED) {
            return false;
        }
        sk_amqp_reset_backoff(amqp);
        if (!declare_sales_queue_as(amqp, name.text, !omits_timeout)) {
            return false;
        }
        lacks_disconnected_timeout[queue] = !omits_timeout;
    }
    return declare_exchange(amqp, SK_AMQP_EXCHANGE, "direct", false) &&
           bind_queue(amqp, name.text, SK_AMQP_EXCHANGE, name.text);
}

bool
sk_broker_lacks_disconnected_timeout(uint32_t queue)
{
    return lacks_disconnected_timeout[queue];
}

bool
sk_broker_declare(sk_amqp_t *amqp)
{
    bool declared = sk_broker_declare_parked_queue(amqp) && sk_broker_declare_events_queue(amqp);

    for (uint32_t queue = 0; declared && queue < SK_QUEUE_COUNT; queue++) {
        declared = sk_broker_declare_sales_queue(amqp, queue);
    }
    return declared;
}

bool
sk_broker_declare_overflow_probe(sk_amqp_t *amqp, const char *name)
{
    amqp_table_entry_t arguments[] = {
        make_text_argument("x-queue-type", "quorum"),
        make_text_argument("x-overflow", "reject-publish"),
        make_number_argument("x-max-length", 1),
        make_number_argument("x-expires", OVERFLOW_PROBE_EXPIRES_MS),
    };
    return sk_broker_connect(amqp) && declare_queue(amqp, name, arguments, SK_COUNT(arguments));
}

bool
sk_broker_delete_queue(sk_amqp_t *amqp, const char *name)
{
    if (!sk_broker_connect(amqp)) {
        return false;
    }
    amqp_queue_delete(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL, amqp_cstring_bytes(name),
                      false, false);
    return check_rpc(amqp, "deleting a queue");
}

bool
sk_broker_consume(sk_amqp_t *amqp, const char *queue, uint16_t prefetch_count)
{
    amqp_basic_qos(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL, 0, prefetch_count, false);
    if (!check_rpc(amqp, "setting the prefetch")) {
        return false;
    }
    amqp_basic_consume(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL, amqp_cstring_bytes(queue),
                       amqp_empty_bytes, false, false, false, amqp_empty_table);
    return check_rpc(amqp, "consuming");
}

sk_name_t
sk_broker_format_delay_name(int64_t delay_ms)
{
    sk_name_t name;

    name.len = (size_t) snprintf(name.text, sizeof(name.text), "seckill.delay.%" PRId64, delay_ms);
    return name;
}

/*
 * A fanout exchange ignores the routing key, which selects the sale's queue after dead-lettering.
 */
bool
sk_broker_declare_delay(sk_amqp_t *amqp, int64_t delay_ms)
{
    sk_name_t name = sk_broker_format_delay_name(delay_ms);
    amqp_table_entry_t arguments[] = {
        make_text_argument("x-queue-type", "quorum"),
        make_text_argument("x-overflow", "reject-publish"),
        make_number_argument("x-max-length", DELAYS_MAX),
        make_number_argument("x-message-ttl", delay_ms),
        make_number_argument("x-expires", delay_ms + DAY_MS),
        make_text_argument("x-dead-letter-exchange", SK_AMQP_EXCHANGE),
        make_text_argument("x-dead-letter-strategy", "at-least-once"),
    };
    return sk_broker_connect(amqp) && declare_exchange(amqp, name.text, "fanout", true) &&
           declare_queue(amqp, name.text, arguments, SK_COUNT(arguments)) &&
           bind_queue(amqp, name.text, name.text, "");
}

bool
sk_broker_bind_format(sk_amqp_t *amqp, uint32_t queue)
{
    sk_name_t name = sk_format_queue_name(queue);
    sk_name_t routing_key = sk_format_route_key(sk_get_format_2_route(queue));

    return bind_queue(amqp, name.text, SK_AMQP_EXCHANGE, routing_key.text);
}

bool
sk_broker_bind_epoch(sk_amqp_t *amqp, uint32_t sale, uint32_t epoch)
{
    sk_name_t queue = sk_format_queue_name(sk_get_queue_index(sale));
    sk_name_t routing_key = sk_format_epoch_routing_key(sale, epoch);

    return sk_broker_connect(amqp) &&
           bind_queue(amqp, queue.text, SK_AMQP_EXCHANGE, routing_key.text);
}

bool
sk_broker_unbind_epoch(sk_amqp_t *amqp, uint32_t sale, uint32_t epoch)
{
    sk_name_t queue = sk_format_queue_name(sk_get_queue_index(sale));
    sk_name_t routing_key = sk_format_epoch_routing_key(sale, epoch);

    if (!sk_broker_connect(amqp)) {
        return false;
    }
    amqp_queue_unbind(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL, amqp_cstring_bytes(queue.text),
                      amqp_cstring_bytes(SK_AMQP_EXCHANGE), amqp_cstring_bytes(routing_key.text),
                      amqp_empty_table);
    return check_rpc(amqp, "unbinding an epoch");
}

bool
sk_broker_probe_epoch(sk_amqp_t *amqp, uint32_t sale, uint32_t epoch, bool *is_bound)
{
    sk_name_t routing_key = sk_format_epoch_routing_key(sale, epoch);
    char storage[SK_PROBE_SIZE_MAX];
    sk_buf_t message = SK_BUF_ON(storage);

    sk_probe_encode(&message, sale, sk_get_realtime_ms());
    sk_publication_t probe = {SK_AMQP_EXCHANGE, routing_key.text,
                              .body = sk_buf_get_text(&message)};
    *is_bound = sk_broker_publish(amqp, &probe, 1);
    return *is_bound || probe.status == SK_PUBLISH_UNROUTED;
}

bool
sk_broker_probe_queue(sk_amqp_t *amqp, uint32_t queue, int timeout_ms)
{
    sk_name_t name = sk_format_queue_name(queue);
    char storage[SK_PROBE_SIZE_MAX];
    sk_buf_t message = SK_BUF_ON(storage);

    sk_probe_encode(&message, 0, sk_get_realtime_ms());
    sk_publication_t probe = {"", name.text, .body = sk_buf_get_text(&message)};
    return sk_broker_connect(amqp) &&
           (sk_amqp_publish(amqp, &probe, 1, sk_get_monotonic_ms() + timeout_ms) ||
            propagate_client_error(amqp));
}

bool
sk_broker_get_queue_size(sk_amqp_t *amqp, const char *queue, sk_queue_size_t *size)
{
    if (!sk_broker_connect(amqp)) {
        return false;
    }
    const amqp_queue_declare_ok_t *reply =
        amqp_queue_declare(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL, amqp_cstring_bytes(queue),
                           true, false, false, false, amqp_empty_table);
    if (reply != nullptr) {
        *size = (sk_queue_size_t){reply->message_count, reply->consumer_count};
    }
    return check_rpc(amqp, "reading a queue's size");
}

bool
sk_broker_publish(sk_amqp_t *amqp, sk_publication_t *publications, size_t count)
{
    if (count == 0) {
        return true;
    }
    if (!sk_broker_connect(amqp)) {
        return false;
    }
    if (sk_amqp_publish(amqp, publications, count, sk_get_monotonic_ms() + PUBLISH_TIMEOUT_MS)) {
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        if (publications[i].status == SK_PUBLISH_UNROUTED) {
            return sk_fail("RabbitMQ has no queue bound to %s; run `seckill migrate`",
                           publications[i].routing_key);
        }
        if (publications[i].status == SK_PUBLISH_REFUSED) {
            return sk_fail("RabbitMQ refused a message for %s: a queue is full or failing",
                           publications[i].routing_key);
        }
    }
    return propagate_client_error(amqp);
}

bool
sk_broker_publish_one(sk_amqp_t *amqp, const char *exchange, const char *key, const sk_buf_t *body)
{
    sk_publication_t publication = {exchange, key, .body = sk_buf_get_text(body)};

    return body->failed ? sk_fail("out of memory") : sk_broker_publish(amqp, &publication, 1);
}

/* Sends those of the parts that take `route`, and stops at the first failure. */
static bool
send_by_route(sk_amqp_t *amqp, const char *exchange, uint32_t route, int64_t due_at_ms,
              const sk_part_t *parts, size_t count)
{
    sk_name_t key = sk_format_route_key(route);
    sk_buf_t message = {};
    bool sent = true;

    for (size_t i = 0; i < count && sent; i++) {
        if (sk_part_get_route(&parts[i]) == route) {
            if (message.len == 0) {
                sk_message_begin(&message, due_at_ms);
            }
            sk_message_append_part(&message, &parts[i]);
        }
        bool is_last = i + 1 == count && (message.len > 0 || message.failed);
        if (is_last || message.len >= SK_MESSAGE_FULL_BYTES) {
            sent = sk_broker_publish_one(amqp, exchange, key.text, &message);
            sk_buf_clear(&message);
        }
    }
    sk_buf_free(&message);
    return sent;
}

bool
sk_broker_send_via(sk_amqp_t *amqp, const char *exchange, int64_t due_at_ms, const sk_part_t *parts,
                   size_t count)
{
    bool sent = true;

    for (uint32_t route = 0; route < SK_ROUTE_COUNT; route++) {
        sent &= send_by_route(amqp, exchange, route, due_at_ms, parts, count);
    }
    return sent;
}

bool
sk_broker_send(sk_amqp_t *amqp, const sk_part_t *parts, size_t count)
{
    return sk_broker_send_via(amqp, SK_AMQP_EXCHANGE, sk_get_realtime_ms(), parts, count);
}
