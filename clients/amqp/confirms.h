/* Reads what RabbitMQ sends to a publisher: confirms, returns and resource alarms. */
#ifndef SK_CLIENTS_AMQP_CONFIRMS_H
#define SK_CLIENTS_AMQP_CONFIRMS_H

#include "clients/amqp/connection.h"

/* The state of one sk_amqp_publish call. A zeroed value awaits no message. */
typedef struct {
    sk_publication_t *publications;
    size_t count;
    size_t settled_count;
    size_t first_unsettled_index; /* every publication before it has a final status */
    uint64_t first_sequence_number;
    int64_t deadline_ms;
    bool has_nack;
} sk_confirms_t;

/*
 * Handles the frames that have arrived, without waiting, and stops after the last confirm.
 * A resource alarm shortens `confirms->deadline_ms`. Returns false if there is no connection.
 */
[[nodiscard]] bool sk_amqp_read_frames(sk_amqp_t *amqp, sk_confirms_t *confirms);

#endif
