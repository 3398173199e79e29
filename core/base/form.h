/* Parses application/x-www-form-urlencoded bodies. Values are bytes, in any character encoding. */
#ifndef SK_CORE_BASE_FORM_H
#define SK_CORE_BASE_FORM_H

#include "core/base/buffer.h"

constexpr int SK_FORM_FIELDS_MAX = 128;

typedef struct {
    sk_text_t name;
    sk_text_t value;
} sk_form_field_t;

typedef struct {
    sk_buf_t storage; /* the decoded names and values */
    size_t field_count;
    sk_form_field_t fields[SK_FORM_FIELDS_MAX]; /* in ascending byte order of their names */
} sk_form_t;

/*
 * Returns null or a static error message. A duplicated name is an error. The caller calls
 * sk_form_free in both cases.
 */
[[nodiscard]] const char *sk_form_parse(sk_text_t body, sk_form_t *form);

/* Returns absent text if the form has no field `name`. */
sk_text_t sk_form_get_value(const sk_form_t *form, const char *name);

void sk_form_free(sk_form_t *form);

#endif
