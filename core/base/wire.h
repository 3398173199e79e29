/*
 * The binary encoding of values in Redis, RabbitMQ and the change log: LEB128 numbers and
 * length-prefixed strings. A reader borrows its input.
 */
#ifndef SK_CORE_BASE_WIRE_H
#define SK_CORE_BASE_WIRE_H

#include "core/base/buffer.h"

/* `failed` is sticky and later reads return zeros, so callers check once, after the last read. */
typedef struct {
    sk_text_t rest;
    bool failed;
} sk_reader_t;

void sk_wire_add_number(sk_buf_t *out, uint64_t number);
void sk_wire_add_text(sk_buf_t *out, sk_text_t text);

uint64_t sk_wire_read_number(sk_reader_t *in, uint64_t max);
void sk_wire_read_bytes(sk_reader_t *in, void *out, size_t len);
sk_text_t sk_wire_read_text(sk_reader_t *in);

/* Reads a string, which may be empty. Fails the reader unless it is plain text that fits `size`. */
void sk_wire_read_string(sk_reader_t *in, char *out, size_t size);

static inline uint32_t
sk_wire_read_u32(sk_reader_t *in, uint32_t max)
{
    return (uint32_t) sk_wire_read_number(in, max);
}

static inline int64_t
sk_wire_read_i64(sk_reader_t *in, int64_t max)
{
    return (int64_t) sk_wire_read_number(in, (uint64_t) max);
}

static inline void
sk_wire_require(sk_reader_t *in, bool condition)
{
    in->failed |= !condition;
}

/* Whether every read succeeded and all input was consumed. */
static inline bool
sk_wire_is_complete(const sk_reader_t *in)
{
    return !in->failed && in->rest.len == 0;
}

#endif
