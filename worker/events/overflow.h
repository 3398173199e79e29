/*
 * Keeps the events queue from blocking the shop's own queues. It is declared with drop-head, but a
 * policy can override that with reject-publish, and the broker then nacks every event once the
 * queue is full, whichever other queues took it.
 */
#ifndef SK_WORKER_EVENTS_OVERFLOW_H
#define SK_WORKER_EVENTS_OVERFLOW_H

#include "clients/amqp/client.h"

/*
 * Finds out whether the events queue is what nacked `event`. If so, drops its oldest events and
 * returns true. Otherwise fails with the cause.
 */
[[nodiscard]] bool sk_events_resolve_overflow(sk_amqp_t *amqp, const sk_publication_t *event);

#endif
