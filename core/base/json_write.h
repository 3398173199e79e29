/*
 * Writes JSON into the caller's buffer. `key` is written unescaped, so it must be a constant; it is
 * null for an array element or the root value.
 */
#ifndef SK_CORE_BASE_JSON_WRITE_H
#define SK_CORE_BASE_JSON_WRITE_H

#include "core/base/buffer.h"

typedef struct {
    sk_buf_t *out; /* any failure is recorded here */
    bool after_value;
} sk_json_t;

static inline sk_json_t
sk_json_create_writer(sk_buf_t *out)
{
    return (sk_json_t){.out = out};
}

void sk_json_begin_object(sk_json_t *json, const char *key);
void sk_json_end_object(sk_json_t *json);
void sk_json_begin_array(sk_json_t *json, const char *key);
void sk_json_end_array(sk_json_t *json);

/* A null string, absent text or time of zero is written as null. */
void sk_json_write_string(sk_json_t *json, const char *key, const char *value);
void sk_json_write_text(sk_json_t *json, const char *key, sk_text_t value);
void sk_json_write_time(sk_json_t *json, const char *key, int64_t time_ms);
void sk_json_write_number(sk_json_t *json, const char *key, int64_t value);

/* Writes null for zero. */
void sk_json_write_nonzero(sk_json_t *json, const char *key, int64_t value);

/* `value` must be valid JSON. */
void sk_json_write_encoded(sk_json_t *json, const char *key, sk_text_t value);
void sk_json_write_bool(sk_json_t *json, const char *key, bool value);

#endif
