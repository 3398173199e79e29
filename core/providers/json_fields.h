/* Fills a payment notification from JSON fields. */
#ifndef SK_CORE_PROVIDERS_JSON_FIELDS_H
#define SK_CORE_PROVIDERS_JSON_FIELDS_H

#include "core/base/json_read.h"
#include "core/model/notification.h"

/* The JSON fields of a notification's members. Null, like an absent field, leaves the default. */
typedef struct {
    const sk_json_field_t *order;
    const sk_json_field_t *payment;
    const sk_json_field_t *refund;
    const sk_json_field_t *amount;
    const sk_json_field_t *subtotal;
    const sk_json_field_t *currency;
} sk_notification_fields_t;

/* Extracts the value at each of `paths` into `fields`. Returns null or a static error message. */
[[nodiscard]] const char *sk_notification_extract_fields(sk_text_t document,
                                                         const char *const *paths,
                                                         sk_json_field_t *fields, size_t count);

/*
 * Returns null, or the error in a refund or dispute. A payment is recorded even if no field is
 * valid, since the buyer may have been charged.
 */
[[nodiscard]] const char *sk_notification_fill(sk_notification_t *notification,
                                               sk_notification_type_e type,
                                               sk_notification_fields_t fields);

/* Whether `field` is the JSON string `expected`. */
static inline bool
sk_json_field_equals(const sk_json_field_t *field, const char *expected)
{
    return sk_text_equals_string(sk_json_get_field_text(field, SK_JSON_STRING), expected);
}

#endif
