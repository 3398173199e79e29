/* The growable buffer. */
#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int CAPACITY_MIN = 256;

bool
sk_buf_reserve(sk_buf_t *buf, size_t len)
{
    if (buf->failed || len > SIZE_MAX / 4 - buf->len) {
        buf->failed = true;
        return false;
    }
    if (len <= buf->capacity - buf->len) {
        return true;
    }

    size_t capacity = buf->capacity > CAPACITY_MIN ? buf->capacity : CAPACITY_MIN;
    while (capacity < buf->len + len) {
        capacity *= 2;
    }
    char *data = realloc(buf->borrowed ? nullptr : buf->data, capacity);
    if (data == nullptr) {
        buf->failed = true;
        return false;
    }
    if (buf->borrowed) {
        memcpy(data, buf->data, buf->len);
    }
    *buf = (sk_buf_t){.data = data, .len = buf->len, .capacity = capacity};
    return true;
}

/* Avoids snprintf, which costs ten times as much and would run several times per order. */
void
sk_buf_add_decimal(sk_buf_t *buf, int64_t number)
{
    char digits[20];
    size_t offset = sizeof(digits);
    uint64_t rest = number < 0 ? 0 - (uint64_t) number : (uint64_t) number;

    do {
        digits[--offset] = (char) ('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (number < 0) {
        digits[--offset] = '-';
    }
    sk_buf_add(buf, digits + offset, sizeof(digits) - offset);
}

void
sk_buf_printf(sk_buf_t *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int len = vsnprintf(nullptr, 0, format, args);
    va_end(args);
    if (len < 0 || !sk_buf_reserve(buf, (size_t) len + 1)) {
        buf->failed = true;
        return;
    }
    va_start(args, format);
    buf->len += (size_t) vsnprintf(buf->data + buf->len, (size_t) len + 1, format, args);
    va_end(args);
}

void
sk_buf_clear(sk_buf_t *buf)
{
    buf->len = 0;
    buf->failed = false;
}

void
sk_buf_free(sk_buf_t *buf)
{
    if (!buf->borrowed) {
        free(buf->data);
    }
    *buf = (sk_buf_t){};
}
