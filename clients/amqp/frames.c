/* Encodes a published message as AMQP 0-9-1 frames. */
#include "clients/amqp/frames.h"

#include <assert.h>

/* Enough for two short strings of 255 bytes and the numeric fields. */
constexpr int FIELDS_SIZE = 1024;
/* The type, channel and payload size before the payload, and the end marker after it. */
constexpr size_t FRAME_OVERHEAD = 8;

static void
begin_frame(sk_buf_t *out, uint8_t type, size_t payload_len)
{
    sk_buf_add_big_endian(out, type, sizeof(type));
    sk_buf_add_big_endian(out, SK_AMQP_CHANNEL, sizeof(amqp_channel_t));
    sk_buf_add_big_endian(out, (int64_t) payload_len, sizeof(uint32_t));
}

/* Appends the rest of the payload. `len` is negative if librabbitmq could not encode it. */
static void
end_frame(sk_buf_t *out, const void *bytes, int len)
{
    out->failed |= len < 0;
    sk_buf_add(out, bytes, len < 0 ? 0 : (size_t) len);
    sk_buf_add_big_endian(out, AMQP_FRAME_END, 1);
}

static void
add_method_frame(sk_buf_t *out, const sk_publication_t *publication)
{
    char fields[FIELDS_SIZE];
    amqp_basic_publish_t method = {
        .exchange = amqp_cstring_bytes(publication->exchange),
        .routing_key = amqp_cstring_bytes(publication->routing_key),
        .mandatory = true,
    };

    int len = amqp_encode_method(AMQP_BASIC_PUBLISH_METHOD, &method,
                                 (amqp_bytes_t){sizeof(fields), fields});
    begin_frame(out, AMQP_FRAME_METHOD, sizeof(amqp_method_number_t) + (size_t) len);
    sk_buf_add_big_endian(out, AMQP_BASIC_PUBLISH_METHOD, sizeof(amqp_method_number_t));
    end_frame(out, fields, len);
}

/* basic.return has no delivery tag, so the correlation id carries `sequence_number`. */
static void
add_header_frame(sk_buf_t *out, const sk_publication_t *publication, uint64_t sequence_number)
{
    char fields[FIELDS_SIZE];
    char storage[sizeof("18446744073709551615")];
    sk_buf_t digits = SK_BUF_ON(storage);

    sk_buf_add_decimal(&digits, (int64_t) sequence_number);
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_CORRELATION_ID_FLAG,
        .delivery_mode = AMQP_DELIVERY_PERSISTENT,
        .correlation_id = {digits.len, digits.data},
    };
    if (publication->content_type != nullptr) {
        properties._flags |= AMQP_BASIC_CONTENT_TYPE_FLAG;
        properties.content_type = amqp_cstring_bytes(publication->content_type);
    }
    int len = amqp_encode_properties(AMQP_BASIC_CLASS, &properties,
                                     (amqp_bytes_t){sizeof(fields), fields});
    begin_frame(out, AMQP_FRAME_HEADER, 2 * sizeof(uint16_t) + sizeof(uint64_t) + (size_t) len);
    sk_buf_add_big_endian(out, AMQP_BASIC_CLASS, sizeof(uint16_t));
    sk_buf_add_big_endian(out, 0, sizeof(uint16_t)); /* the unused weight field */
    sk_buf_add_big_endian(out, (int64_t) publication->body.len, sizeof(uint64_t));
    end_frame(out, fields, len);
}

void
sk_amqp_encode_message(const sk_publication_t *publication, uint64_t sequence_number,
                       size_t frame_size_max, sk_buf_t *out)
{
    sk_text_t body = publication->body;

    assert(frame_size_max > FRAME_OVERHEAD);
    size_t payload_max = frame_size_max - FRAME_OVERHEAD;
    add_method_frame(out, publication);
    add_header_frame(out, publication, sequence_number);
    for (size_t offset = 0; offset < body.len; offset += payload_max) {
        size_t len = body.len - offset < payload_max ? body.len - offset : payload_max;
        begin_frame(out, AMQP_FRAME_BODY, len);
        end_frame(out, body.data + offset, (int) len);
    }
}
