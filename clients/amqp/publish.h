/* Publishes messages with publisher confirms. */
#ifndef SK_CLIENTS_AMQP_PUBLISH_H
#define SK_CLIENTS_AMQP_PUBLISH_H

#include "core/base/buffer.h"

typedef struct sk_amqp_s sk_amqp_t;

typedef enum {
    SK_PUBLISH_UNKNOWN,  /* not confirmed; the broker may have the message */
    SK_PUBLISH_REFUSED,  /* nacked: the queue is full or failing */
    SK_PUBLISH_UNROUTED, /* returned: no queue is bound to its routing key */
    SK_PUBLISH_CONFIRMED
} sk_publish_status_e;

typedef struct {
    const char *exchange;
    const char *routing_key;
    const char *content_type; /* may be null */
    sk_text_t body;
    sk_publish_status_e status;
} sk_publication_t;

/*
 * Publishes `count` persistent, mandatory messages in one buffer, connecting if necessary, and
 * waits for their confirms until `deadline_ms`. Sets each status; true if all are confirmed.
 */
[[nodiscard]] bool sk_amqp_publish(sk_amqp_t *amqp, sk_publication_t *publications, size_t count,
                                   int64_t deadline_ms);

#endif
