/*
 * Publishes each reserved batch as one message, under a routing key that is bound only while the
 * sale's epoch is open.
 */
#include "module/backend/amqp/publish_orders.h"

#include <assert.h>

#include "module/backend/purchase_job.h"

/* The jobs of one reservation are consecutive, and the first carries the message of all. */
static size_t
build_orders(sk_job_t *job, sk_publish_batch_t *batch)
{
    if (job->payload.len > 0) {
        batch->messages[batch->message_count++] = (sk_outgoing_message_t){
            .routing_key = sk_format_epoch_routing_key(job->sale->number, job->sale->epoch),
            .body = job->payload};
        job->payload = (sk_buf_t){};
    }
    assert(batch->message_count > 0);
    return batch->message_count - 1;
}

static void
parse_orders_confirm(sk_job_t *job, sk_publish_status_e status)
{
    if (((sk_purchase_job_t *) job)->is_reserved && status == SK_PUBLISH_CONFIRMED) {
        job->outcome = SK_ACCEPTED;
    }
}

const sk_amqp_operation_t sk_publish_orders_operation = {.build = build_orders,
                                                         .parse = parse_orders_confirm};
