#include "worker/operations/parked.h"

#include <openssl/sha.h>
#include <sys/param.h>

#include "core/base/text.h"
#include "worker/amqp/broker.h"
#include "worker/operations/parked_orders.h"

typedef struct queue_scan_s queue_scan_t;

/* The functions that take a scan set the operation's error when they fail. */
struct queue_scan_s {
    sk_operation_t *operation;
    sk_parked_result_t *result;
    bool (*visit)(queue_scan_t *scan, const sk_parked_message_t *message);
    uint64_t delivery_tag; /* of the message being visited */

    sk_parked_message_f *on_message; /* for emit_message */
    void *context;
    sk_amqp_t *publisher;      /* for replay_message */
    sk_order_replay_t *replay; /* likewise */
    const char *discard_id;    /* for discard_message */
};

static sk_parked_message_t
describe_message(sk_text_t body)
{
    static const char *const kind_names[] = {
        [SK_PART_ORDERS] = "orders",   [SK_PART_PAYMENT] = "payment", [SK_PART_CANCEL] = "cancel",
        [SK_PART_EXPIRE] = "expire",   [SK_PART_BARRIER] = "barrier", [SK_PART_PAY_URL] = "pay_url",
        [SK_PART_RESTOCK] = "restock", [SK_PART_CLOCK] = "clock",
    };
    sk_parked_message_t message = {.body = body};
    unsigned char digest[SHA256_DIGEST_LENGTH];
    sk_buf_t id = SK_BUF_ON(message.id);
    sk_reader_t reader = sk_message_open(body, &message.sent_at_ms);

    SHA256((const unsigned char *) body.data, body.len, digest);
    sk_text_add_hex(&id, digest, SK_PARKED_ID_LEN / 2);
    for (sk_part_t part; sk_message_read_part(&reader, &part); sk_part_free(&part)) {
        if (message.part_count++ == 0) {
            message.sale = sk_part_get_sale(&part);
            message.kind = kind_names[part.kind];
        }
    }
    message.is_readable = sk_wire_is_complete(&reader) && message.part_count > 0;
    return message;
}

/* Disconnects, which makes RabbitMQ requeue every unacknowledged message. Returns false. */
static bool
fail_connection(const queue_scan_t *scan, const char *reason)
{
    sk_amqp_t *amqp = scan->operation->connections->amqp;

    if (sk_amqp_get_connection(amqp) != nullptr) {
        sk_amqp_disconnect(amqp, reason);
    }
    return sk_operation_fail(scan->operation, SK_ERROR_UNAVAILABLE, "%s", sk_amqp_get_error(amqp));
}

static amqp_connection_state_t
get_connection(const queue_scan_t *scan)
{
    return sk_amqp_get_connection(scan->operation->connections->amqp);
}

static bool
visit_next_message(queue_scan_t *scan, bool *is_empty)
{
    amqp_connection_state_t connection = get_connection(scan);
    amqp_message_t content;

    amqp_maybe_release_buffers(connection);
    amqp_rpc_reply_t response =
        amqp_basic_get(connection, SK_AMQP_CHANNEL, amqp_cstring_bytes(SK_PARKED_QUEUE), false);
    if (response.reply_type != AMQP_RESPONSE_NORMAL) {
        return fail_connection(scan, "cannot get a message from " SK_PARKED_QUEUE);
    }
    *is_empty = response.reply.id != AMQP_BASIC_GET_OK_METHOD;
    if (*is_empty) {
        return true;
    }
    scan->delivery_tag = ((const amqp_basic_get_ok_t *) response.reply.decoded)->delivery_tag;
    if (amqp_read_message(connection, SK_AMQP_CHANNEL, &content, 0).reply_type !=
        AMQP_RESPONSE_NORMAL) {
        return fail_connection(scan, "cannot read a message from " SK_PARKED_QUEUE);
    }
    sk_parked_message_t message = describe_message(
        (sk_text_t){content.body.len > 0 ? content.body.bytes : "", content.body.len});
    scan->result->scanned_count++;
    bool succeeded = scan->visit(scan, &message);
    amqp_destroy_message(&content);
    return succeeded;
}

/* Stops at the queue's initial length, since a replayed message may be parked again. */
static bool
scan_queue(queue_scan_t *scan, int64_t limit)
{
    sk_amqp_t *amqp = scan->operation->connections->amqp;
    sk_parked_result_t *result = scan->result;
    sk_queue_size_t size = {};
    bool is_empty = false;
    bool succeeded = true;

    *result = (sk_parked_result_t){};
    if (!sk_broker_get_queue_size(amqp, SK_PARKED_QUEUE, &size)) {
        return sk_operation_fail_unavailable(scan->operation);
    }
    result->queue_length = size.messages;
    while (succeeded && !is_empty && result->scanned_count < MIN(limit, result->queue_length)) {
        succeeded = visit_next_message(scan, &is_empty);
    }
    /* Requeue after a failed visit too, since the connection outlives this operation. */
    if (get_connection(scan) != nullptr && result->scanned_count > result->removed_count &&
        amqp_basic_nack(get_connection(scan), SK_AMQP_CHANNEL, 0, true, true) != AMQP_STATUS_OK) {
        return fail_connection(scan, "cannot requeue the messages of " SK_PARKED_QUEUE);
    }
    /* One more round trip proves that RabbitMQ has received the acknowledgements. */
    return succeeded && (sk_broker_get_queue_size(amqp, SK_PARKED_QUEUE, &size) ||
                         sk_operation_fail_unavailable(scan->operation));
}

static bool
remove_current_message(queue_scan_t *scan)
{
    if (amqp_basic_ack(get_connection(scan), SK_AMQP_CHANNEL, scan->delivery_tag, false) !=
        AMQP_STATUS_OK) {
        return fail_connection(scan, "cannot acknowledge a message of " SK_PARKED_QUEUE);
    }
    scan->result->removed_count++;
    return true;
}

static bool
emit_message(queue_scan_t *scan, const sk_parked_message_t *message)
{
    return scan->on_message(scan->context, message) || sk_operation_abort(scan->operation);
}

bool
sk_list_parked(sk_operation_t *operation, int64_t limit, sk_parked_message_f *on_message,
               void *context, sk_parked_result_t *result)
{
    return scan_queue(&(queue_scan_t){operation, result, emit_message, .on_message = on_message,
                                      .context = context},
                      limit);
}

/* Routes by the queue's name, since the binding of the message's epoch may be gone. */
static bool
replay_message(queue_scan_t *scan, const sk_parked_message_t *message)
{
    if (!message->is_readable) {
        return true;
    }
    sk_name_t queue = sk_format_queue_name(sk_get_queue_index(message->sale));
    sk_buf_t body = {};
    bool succeeded = sk_order_replay_prepare(scan->replay, message->body, &body) &&
                     (sk_broker_publish_one(scan->publisher, SK_AMQP_EXCHANGE, queue.text, &body) ||
                      sk_operation_fail_unavailable(scan->operation)) &&
                     remove_current_message(scan) &&
                     sk_order_replay_await(scan->replay, message->body);
    sk_buf_free(&body);
    return succeeded;
}

bool
sk_replay_parked(sk_operation_t *operation, int64_t limit, sk_parked_result_t *result)
{
    /* Publishing may reconnect, which would invalidate delivery tags on the same connection. */
    sk_amqp_t *publisher = sk_amqp_open(&operation->connections->amqp_address, 0, -1);

    if (publisher == nullptr) {
        return sk_operation_fail(operation, SK_ERROR_OUT_OF_MEMORY, "out of memory");
    }
    sk_order_replay_t replay = {.operation = operation};
    bool succeeded = scan_queue(&(queue_scan_t){operation, result, replay_message,
                                                .publisher = publisher, .replay = &replay},
                                limit);
    sk_amqp_close(publisher);
    result->rejected_order_count = replay.rejected_count;
    return sk_order_replay_finish(&replay, succeeded);
}

static bool
discard_message(queue_scan_t *scan, const sk_parked_message_t *message)
{
    return strcmp(message->id, scan->discard_id) != 0 || remove_current_message(scan);
}

bool
sk_discard_parked(sk_operation_t *operation, int64_t limit, const char *id,
                  sk_parked_result_t *result)
{
    return scan_queue(&(queue_scan_t){operation, result, discard_message, .discard_id = id},
                      limit) &&
           (result->removed_count > 0 ||
            sk_operation_fail(operation, SK_ERROR_NOT_FOUND,
                              "no parked message has the id \"%s\"; see `seckill parked list`",
                              sk_sanitize_string(id).text));
}

void
sk_parked_message_write_json(sk_json_t *json, const sk_parked_message_t *message)
{
    sk_buf_t encoded_body = {};

    sk_text_add_base64url(&encoded_body, message->body.data, message->body.len);
    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "id", message->id);
    sk_json_write_bool(json, "readable", message->is_readable);
    if (message->is_readable) {
        sk_json_write_string(json, "kind", message->kind);
        sk_json_write_number(json, "sale_number", message->sale);
        sk_json_write_number(json, "parts", message->part_count);
        sk_json_write_time(json, "sent_at", message->sent_at_ms);
    }
    sk_json_write_text(json, "body", sk_buf_get_text(&encoded_body));
    sk_json_end_object(json);
    json->out->failed |= encoded_body.failed;
    sk_buf_free(&encoded_body);
}

void
sk_parked_result_write_json(sk_json_t *json, const sk_parked_result_t *result,
                            const char *removed_key)
{
    sk_json_begin_object(json, nullptr);
    sk_json_write_number(json, removed_key, result->removed_count);
    sk_json_write_number(json, "parked", result->queue_length - result->removed_count);
    if (result->rejected_order_count > 0) {
        sk_json_write_number(json, "rejected_orders", result->rejected_order_count);
    }
    sk_json_end_object(json);
}
