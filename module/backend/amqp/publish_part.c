/* Parts with the same route share a message, up to SK_MESSAGE_FULL_BYTES. */
#include "module/backend/amqp/publish_part.h"

#include "clients/net/clock.h"
#include "core/protocol/message.h"

static size_t
build_part(sk_job_t *job, sk_publish_batch_t *batch)
{
    uint32_t route = ((sk_publish_job_t *) job)->route;
    sk_outgoing_message_t *message = batch->open_messages[route];

    if (message == nullptr || message->body.len >= SK_MESSAGE_FULL_BYTES) {
        message = &batch->messages[batch->message_count++];
        *message = (sk_outgoing_message_t){.routing_key = sk_format_route_key(route)};
        sk_message_begin(&message->body, sk_get_realtime_ms());
        batch->open_messages[route] = message;
    }
    sk_buf_add(&message->body, job->payload.data, job->payload.len);
    return (size_t) (message - batch->messages);
}

static void
parse_part_confirm(sk_job_t *job, sk_publish_status_e status)
{
    if (status == SK_PUBLISH_CONFIRMED) {
        job->outcome = SK_ACCEPTED;
    }
}

const sk_amqp_operation_t sk_publish_part_operation = {.build = build_part,
                                                       .parse = parse_part_confirm};
