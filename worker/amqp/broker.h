/* Declares the broker's exchanges, queues and bindings, and publishes to them. */
#ifndef SK_WORKER_AMQP_BROKER_H
#define SK_WORKER_AMQP_BROKER_H

#include "core/protocol/keys.h"
#include "core/protocol/message.h"
#include "clients/amqp/client.h"

/* Holds unmodified message bodies. Published to through the default exchange. */
#define SK_PARKED_QUEUE "seckill.parked"

/* A topic exchange, and the queue that is bound to all of it. */
#define SK_EVENTS_EXCHANGE "seckill.events"

/* A fanout exchange that reaches that queue alone, and keeps an event's routing key. */
#define SK_EVENTS_QUEUE_EXCHANGE "seckill.events.queue"

/* Connects unless already connected. */
[[nodiscard]] bool sk_broker_connect(sk_amqp_t *amqp);

/* Declares everything except the delay queues and the epochs' bindings. Idempotent. */
[[nodiscard]] bool sk_broker_declare(sk_amqp_t *amqp);

/* The steps of sk_broker_declare. Each connects, and declares a queue with its bindings. */
[[nodiscard]] bool sk_broker_declare_parked_queue(sk_amqp_t *amqp);
[[nodiscard]] bool sk_broker_declare_events_queue(sk_amqp_t *amqp);
[[nodiscard]] bool sk_broker_declare_sales_queue(sk_amqp_t *amqp, uint32_t queue);

/* Whether declaring `queue` showed that it has no x-consumer-disconnected-timeout. */
bool sk_broker_lacks_disconnected_timeout(uint32_t queue);

/* Declares a temporary queue that refuses a second message, unless a policy overrides that. */
[[nodiscard]] bool sk_broker_declare_overflow_probe(sk_amqp_t *amqp, const char *name);
[[nodiscard]] bool sk_broker_delete_queue(sk_amqp_t *amqp, const char *name);

/* Starts consuming, with acknowledgements. `amqp` must be connected. */
[[nodiscard]] bool sk_broker_consume(sk_amqp_t *amqp, const char *queue, uint16_t prefetch_count);

/* seckill.delay.MS: an exchange that forwards to SK_AMQP_EXCHANGE after `delay_ms`. */
sk_name_t sk_broker_format_delay_name(int64_t delay_ms);
[[nodiscard]] bool sk_broker_declare_delay(sk_amqp_t *amqp, int64_t delay_ms);

/* Binds the queue's second route (core/protocol/route.h). Only an active worker may do this. */
[[nodiscard]] bool sk_broker_bind_format(sk_amqp_t *amqp, uint32_t queue);

[[nodiscard]] bool sk_broker_bind_epoch(sk_amqp_t *amqp, uint32_t sale, uint32_t epoch);
[[nodiscard]] bool sk_broker_unbind_epoch(sk_amqp_t *amqp, uint32_t sale, uint32_t epoch);

/* Publishes a probe to the epoch's routing key. On success, sets `is_bound`. */
[[nodiscard]] bool sk_broker_probe_epoch(sk_amqp_t *amqp, uint32_t sale, uint32_t epoch,
                                         bool *is_bound);

/* Publishes a probe directly to a sales queue, and waits up to `timeout_ms` for its confirm. */
[[nodiscard]] bool sk_broker_probe_queue(sk_amqp_t *amqp, uint32_t queue, int timeout_ms);

typedef struct {
    int64_t messages; /* ready messages only, excluding unacknowledged ones */
    int64_t consumers;
} sk_queue_size_t;

[[nodiscard]] bool sk_broker_get_queue_size(sk_amqp_t *amqp, const char *queue,
                                            sk_queue_size_t *size);

/* Connects, publishes and waits for the confirms, with the default timeout. */
[[nodiscard]] bool sk_broker_publish(sk_amqp_t *amqp, sk_publication_t *publications, size_t count);
[[nodiscard]] bool sk_broker_publish_one(sk_amqp_t *amqp, const char *exchange, const char *key,
                                         const sk_buf_t *body);

/* Sends the parts, in order, each to its sale's queue. A failing queue stops no other. */
[[nodiscard]] bool sk_broker_send(sk_amqp_t *amqp, const sk_part_t *parts, size_t count);

/* Like sk_broker_send, via `exchange`. A message's backlog age counts from `due_at_ms`. */
[[nodiscard]] bool sk_broker_send_via(sk_amqp_t *amqp, const char *exchange, int64_t due_at_ms,
                                      const sk_part_t *parts, size_t count);

#endif
