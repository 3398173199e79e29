/*
 * Borrowed byte strings and a growable buffer. A buffer owns its allocation until sk_buf_free, and
 * is not thread-safe.
 */
#ifndef SK_CORE_BASE_BUFFER_H
#define SK_CORE_BASE_BUFFER_H

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#define SK_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Not NUL-terminated. A null `data` means that the value is absent. */
typedef struct {
    const char *data;
    size_t len;
} sk_text_t;

/* A zeroed buffer is empty. `failed` is sticky, so callers check it once, after the last write. */
typedef struct {
    char *data;
    size_t len;
    size_t capacity;
    bool borrowed;
    bool failed;
} sk_buf_t;

/* A buffer that uses `array` as storage, and moves to the heap when that is full. */
#define SK_BUF_ON(array) ((sk_buf_t){.data = (array), .capacity = sizeof(array), .borrowed = true})

static inline sk_text_t
sk_text_from_string(const char *string)
{
    return (sk_text_t){string, strlen(string)};
}

static inline bool
sk_text_equals(sk_text_t a, sk_text_t b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool
sk_text_equals_string(sk_text_t text, const char *string)
{
    return sk_text_equals(text, sk_text_from_string(string));
}

/* Folds only ASCII letters. */
static inline bool
sk_text_equals_ignoring_case(sk_text_t a, sk_text_t b)
{
    return a.len == b.len && (a.len == 0 || strncasecmp(a.data, b.data, a.len) == 0);
}

static inline sk_text_t
sk_buf_get_text(const sk_buf_t *buf)
{
    return (sk_text_t){buf->data, buf->len};
}

/* Reserves `len` more bytes. Returns false if `failed` is set, now or by an earlier call. */
bool sk_buf_reserve(sk_buf_t *buf, size_t len);

static inline void
sk_buf_add(sk_buf_t *buf, const void *data, size_t len)
{
    if (len > 0 && (len <= buf->capacity - buf->len || sk_buf_reserve(buf, len))) {
        memcpy(buf->data + buf->len, data, len);
        buf->len += len;
    }
}

static inline void
sk_buf_add_string(sk_buf_t *buf, const char *string)
{
    sk_buf_add(buf, string, strlen(string));
}

/* Appends the lowest `size` bytes of `number`, most significant first. */
static inline void
sk_buf_add_big_endian(sk_buf_t *buf, int64_t number, size_t size)
{
    uint64_t bytes = htobe64((uint64_t) number);
    sk_buf_add(buf, (const char *) &bytes + sizeof(bytes) - size, size);
}

void sk_buf_add_decimal(sk_buf_t *buf, int64_t number);

/* Appends formatted text and a terminating NUL, which `len` does not count. */
[[gnu::format(printf, 2, 3)]]
void sk_buf_printf(sk_buf_t *buf, const char *format, ...);

/* Resets `len` and `failed`, and keeps the allocation. */
void sk_buf_clear(sk_buf_t *buf);
void sk_buf_free(sk_buf_t *buf);

#endif
