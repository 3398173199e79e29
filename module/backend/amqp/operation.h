/*
 * An AMQP operation adds a job to a publish batch, and turns the broker's confirm into its outcome.
 * The AMQP executor owns the batch and runs the operations.
 */
#ifndef SK_MODULE_BACKEND_AMQP_OPERATION_H
#define SK_MODULE_BACKEND_AMQP_OPERATION_H

#include "clients/amqp/client.h"
#include "core/protocol/route.h"
#include "module/backend/job.h"

typedef struct {
    sk_name_t routing_key;
    sk_buf_t body;
} sk_outgoing_message_t;

typedef struct {
    sk_outgoing_message_t *messages; /* with capacity for one per job */
    size_t message_count;
    sk_outgoing_message_t *open_messages[SK_ROUTE_COUNT]; /* by route; may take further parts */
} sk_publish_batch_t;

typedef struct sk_amqp_operation_s {
    /* Adds at most one message to `batch`. Returns the index of the message that contains `job`. */
    size_t (*build)(sk_job_t *job, sk_publish_batch_t *batch);

    /* `status` is that of the job's message. */
    void (*parse)(sk_job_t *job, sk_publish_status_e status);
} sk_amqp_operation_t;

#endif
