/*
 * Extracts named fields from a JSON object, with a limit on nesting. The caller owns the fields; no
 * other memory outlives a call.
 */
#ifndef SK_CORE_BASE_JSON_READ_H
#define SK_CORE_BASE_JSON_READ_H

#include "core/base/text.h"

constexpr int SK_JSON_DEPTH_MAX = 32;
constexpr int SK_JSON_PATH_MAX = 64;
constexpr int SK_JSON_VALUE_MAX = 255;

typedef enum {
    SK_JSON_ABSENT, /* or null */
    SK_JSON_BOOL,
    SK_JSON_NUMBER,
    SK_JSON_STRING,
    SK_JSON_ARRAY,
    SK_JSON_OBJECT
} sk_json_type_e;

/* The elements of an array, which borrow the document. */
typedef struct {
    sk_text_t *objects; /* the JSON text of each element; absent unless it is an object */
    size_t capacity;
    size_t count; /* may exceed `capacity` */
} sk_json_elements_t;

typedef struct {
    const char *path;             /* keys joined by dots */
    const char *expected_value;   /* optional: matched against the value or its array's elements */
    sk_buf_t *long_text;          /* optional: a string value of any length is appended to it */
    sk_json_elements_t *elements; /* optional: filled if the value is an array */

    sk_json_type_e type;
    bool seen;
    bool has_expected_value;
    bool has_invalid_surrogate;       /* the string has an unpaired surrogate escape */
    size_t len;                       /* of the string or the number literal */
    char text[SK_JSON_VALUE_MAX + 1]; /* NUL-terminated; empty if the value is longer */
} sk_json_field_t;

typedef enum {
    SK_JSON_ANY_BYTES = 1 << 0,      /* accept strings that are not UTF-8 */
    SK_JSON_DOTTED_KEYS = 1 << 1,    /* a dot in a path also matches a dot inside a key */
    SK_JSON_MATCH_LITERALS = 1 << 2, /* `expected_value` also matches a number or a boolean */
} sk_json_option_e;

/* Initializes `field` without zeroing all of `text`. */
static inline void
sk_json_init_field(sk_json_field_t *field, const char *path, const char *expected_value)
{
    field->path = path;
    field->expected_value = expected_value;
    field->long_text = nullptr;
    field->elements = nullptr;
    field->type = SK_JSON_ABSENT;
    field->seen = false;
    field->has_expected_value = false;
    field->has_invalid_surrogate = false;
    field->len = 0;
    field->text[0] = '\0';
}

/* Fills `fields`. Returns null or a static error message. A duplicated field is an error. */
[[nodiscard]] const char *sk_json_extract_fields(sk_text_t document, sk_json_field_t *fields,
                                                 size_t count, unsigned options);

/* The same, but a key outside `fields` is an error. `invalid_key` is the offending key, or empty.
 */
[[nodiscard]] const char *sk_json_extract_strictly(sk_text_t document, sk_json_field_t *fields,
                                                   size_t count, sk_quoted_t *invalid_key);

/* The field's value for an error message: a quoted string, a literal, or the name of its type. */
sk_quoted_t sk_json_describe_value(const sk_json_field_t *field);

/* Returns the field's text if it has `type`, fits and is valid; otherwise absent text. */
sk_text_t sk_json_get_field_text(const sk_json_field_t *field, sk_json_type_e type);

#endif
