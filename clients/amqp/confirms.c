/* Reads what RabbitMQ sends to a publisher: confirms, returns and resource alarms. */
#include "clients/amqp/confirms.h"

#include "core/base/text.h"
#include "clients/net/clock.h"

/* Long enough for confirms in transit, and short so that the caller soon stops accepting orders. */
constexpr int BLOCKED_TIMEOUT_MS = 100;

static void
handle_blocked(sk_amqp_t *amqp, sk_confirms_t *confirms, amqp_bytes_t reason)
{
    int64_t deadline_ms = sk_get_monotonic_ms() + BLOCKED_TIMEOUT_MS;

    amqp->blocked = true;
    confirms->deadline_ms =
        deadline_ms < confirms->deadline_ms ? deadline_ms : confirms->deadline_ms;
    sk_amqp_set_error(amqp, "a resource alarm has blocked publishers: %.*s", (int) reason.len,
                      (const char *) reason.bytes);
}

static void
set_status(sk_confirms_t *confirms, uint64_t sequence_number, bool multiple,
           sk_publish_status_e status)
{
    /* Ignore a confirm for an earlier call, which has already timed out. */
    if (sequence_number < confirms->first_sequence_number ||
        sequence_number - confirms->first_sequence_number >= confirms->count) {
        return;
    }
    size_t last_index = sequence_number - confirms->first_sequence_number;
    for (size_t i = multiple ? confirms->first_unsettled_index : last_index; i <= last_index; i++) {
        if (confirms->publications[i].status == SK_PUBLISH_UNKNOWN) {
            confirms->publications[i].status = status;
            confirms->settled_count++;
        }
    }
    if (multiple && last_index >= confirms->first_unsettled_index) {
        confirms->first_unsettled_index = last_index + 1;
    }
}

static void
handle_method(sk_amqp_t *amqp, sk_confirms_t *confirms, const amqp_method_t *method)
{
    const amqp_basic_ack_t *ack = method->decoded;
    const amqp_basic_nack_t *nack = method->decoded;
    const amqp_basic_return_t *returned = method->decoded;
    const amqp_connection_blocked_t *blocked = method->decoded;

    switch (method->id) {
    case AMQP_BASIC_ACK_METHOD:
        set_status(confirms, ack->delivery_tag, ack->multiple, SK_PUBLISH_CONFIRMED);
        break;
    case AMQP_BASIC_NACK_METHOD:
        set_status(confirms, nack->delivery_tag, nack->multiple, SK_PUBLISH_REFUSED);
        sk_amqp_set_error(amqp, "a message was refused: its queue is full or has no leader");
        confirms->has_nack = true;
        break;
    case AMQP_BASIC_RETURN_METHOD:
        amqp->expects_return_header = true;
        sk_amqp_set_error(amqp, "no queue is bound to routing key \"%.*s\"",
                          (int) returned->routing_key.len,
                          (const char *) returned->routing_key.bytes);
        break;
    case AMQP_CONNECTION_BLOCKED_METHOD:
        handle_blocked(amqp, confirms, blocked->reason);
        break;
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        amqp->blocked = false;
        break;
    case AMQP_CHANNEL_CLOSE_METHOD:
    case AMQP_CONNECTION_CLOSE_METHOD:
        sk_amqp_fail_with_method(amqp, "closed by the broker", method);
        break;
    default:
        break;
    }
}

/* Identifies a returned message by the sequence number in its correlation id. */
static void
handle_returned_header(sk_amqp_t *amqp, sk_confirms_t *confirms,
                       const amqp_basic_properties_t *header)
{
    uint64_t sequence_number;

    amqp->expects_return_header = false;
    if ((header->_flags & AMQP_BASIC_CORRELATION_ID_FLAG) == 0 ||
        !sk_text_parse_number((sk_text_t){header->correlation_id.bytes, header->correlation_id.len},
                              UINT64_MAX, &sequence_number)) {
        sk_amqp_set_error(amqp, "a returned message has no numeric correlation_id");
        sk_amqp_drop_connection(amqp);
        return;
    }
    set_status(confirms, sequence_number, false, SK_PUBLISH_UNROUTED);
}

bool
sk_amqp_read_frames(sk_amqp_t *amqp, sk_confirms_t *confirms)
{
    while (amqp->connection != nullptr) {
        if (confirms->count > 0 && confirms->settled_count == confirms->count) {
            return true;
        }
        amqp_frame_t frame;
        amqp_maybe_release_buffers(amqp->connection);
        int status = amqp_simple_wait_frame_noblock(amqp->connection, &frame, &(struct timeval){});
        if (status == AMQP_STATUS_TIMEOUT) {
            return true;
        }
        if (status != AMQP_STATUS_OK) {
            sk_amqp_fail_with_status(amqp, "connection lost", status);
        } else if (frame.frame_type == AMQP_FRAME_METHOD) {
            handle_method(amqp, confirms, &frame.payload.method);
        } else if (frame.frame_type == AMQP_FRAME_HEADER && amqp->expects_return_header) {
            handle_returned_header(amqp, confirms, frame.payload.properties.decoded);
        }
    }
    return false;
}
