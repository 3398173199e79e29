/* The binary encoding of stored and queued values. */
#include "core/base/wire.h"

#include "core/base/text.h"

void
sk_wire_add_number(sk_buf_t *out, uint64_t number)
{
    unsigned char bytes[10];
    size_t len = 0;

    for (; number >= 0x80; number >>= 7) {
        bytes[len++] = (unsigned char) (number | 0x80);
    }
    bytes[len++] = (unsigned char) number;
    sk_buf_add(out, bytes, len);
}

void
sk_wire_add_text(sk_buf_t *out, sk_text_t text)
{
    sk_wire_add_number(out, text.len);
    sk_buf_add(out, text.data, text.len);
}

[[nodiscard]] static const char *
consume_bytes(sk_reader_t *in, size_t len)
{
    if (in->failed || len > in->rest.len) {
        in->failed = true;
        return nullptr;
    }
    const char *start = in->rest.data;
    in->rest = (sk_text_t){start + len, in->rest.len - len};
    return start;
}

uint64_t
sk_wire_read_number(sk_reader_t *in, uint64_t max)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        const unsigned char *byte = (const unsigned char *) consume_bytes(in, 1);
        if (byte == nullptr || (shift == 63 && *byte > 1)) {
            break;
        }
        number |= (uint64_t) (*byte & 0x7f) << shift;
        if (number > max) {
            break;
        }
        if (*byte < 0x80) {
            return number;
        }
    }
    in->failed = true;
    return 0;
}

void
sk_wire_read_bytes(sk_reader_t *in, void *out, size_t len)
{
    const char *bytes = consume_bytes(in, len);
    if (bytes == nullptr) {
        memset(out, 0, len);
    } else {
        memcpy(out, bytes, len);
    }
}

sk_text_t
sk_wire_read_text(sk_reader_t *in)
{
    size_t len = (size_t) sk_wire_read_number(in, SIZE_MAX);
    const char *data = consume_bytes(in, len);
    return data == nullptr ? sk_text_from_string("") : (sk_text_t){data, len};
}

void
sk_wire_read_string(sk_reader_t *in, char *out, size_t size)
{
    sk_text_t text = sk_wire_read_text(in);
    out[0] = '\0';
    sk_wire_require(in, text.len == 0 || sk_text_copy_plain(out, size, text));
}
