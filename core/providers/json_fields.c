/* Converts and validates the JSON fields of a payment notification. */
#include "core/providers/json_fields.h"

#include <ctype.h>

#include "core/base/text.h"

const char *
sk_notification_extract_fields(sk_text_t document, const char *const *paths,
                               sk_json_field_t *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sk_json_init_field(&fields[i], paths[i], nullptr);
    }
    return sk_json_extract_fields(document, fields, count, SK_JSON_ANY_BYTES);
}

static bool
is_present(const sk_json_field_t *field)
{
    return field != nullptr && field->type != SK_JSON_ABSENT;
}

static sk_text_t
get_text(const sk_json_field_t *field, sk_json_type_e type)
{
    return is_present(field) ? sk_json_get_field_text(field, type) : (sk_text_t){};
}

/* Some languages write a whole number as 1000.0. */
static int64_t
read_amount(const sk_json_field_t *field)
{
    sk_text_t fraction = get_text(field, SK_JSON_NUMBER);
    uint64_t amount;
    uint64_t zero;
    bool is_integer = sk_text_parse_number(sk_text_split(&fraction, '.'), SK_AMOUNT_MAX, &amount) &&
                      (fraction.len == 0 || sk_text_parse_number(fraction, 0, &zero));

    return is_integer ? (int64_t) amount : SK_AMOUNT_UNKNOWN;
}

/* An id is a string or a number. */
[[nodiscard]] static bool
read_id(const sk_json_field_t *field, char *out, size_t size)
{
    return sk_text_copy_plain(out, size, get_text(field, SK_JSON_STRING)) ||
           sk_text_copy_plain(out, size, get_text(field, SK_JSON_NUMBER));
}

const char *
sk_notification_fill(sk_notification_t *notification, sk_notification_type_e type,
                     sk_notification_fields_t fields)
{
    bool has_id = read_id(fields.payment, notification->payment, sizeof(notification->payment));

    notification->type = type;
    notification->has_order =
        sk_id_parse(get_text(fields.order, SK_JSON_STRING), &notification->order);
    notification->amount = read_amount(fields.amount);
    (void) sk_text_copy_plain(notification->currency, sizeof(notification->currency),
                              get_text(fields.currency, SK_JSON_STRING));
    for (char *c = notification->currency; *c != '\0'; c++) {
        *c = (char) toupper((unsigned char) *c);
    }
    if (type == SK_NOTIFICATION_SUCCEEDED || type == SK_NOTIFICATION_FAILED) {
        notification->has_subtotal = is_present(fields.subtotal);
        notification->subtotal = notification->has_subtotal ? read_amount(fields.subtotal) : 0;
        return nullptr;
    }
    if (!has_id) {
        return "a refund or dispute must name its payment, by an id of up to 255 bytes";
    }
    if (type != SK_NOTIFICATION_REFUNDED && type != SK_NOTIFICATION_REFUND_FAILED) {
        return nullptr;
    }
    /* Without its id, the amount of one refund would be read as the total of all. */
    if (is_present(fields.refund) &&
        !read_id(fields.refund, notification->refund_id, sizeof(notification->refund_id))) {
        return "a refund's id must be text of up to 255 bytes, or be left out";
    }
    /* A refund without an amount is a full one, and a garbled amount must not pass for that. */
    if (notification->amount == SK_AMOUNT_UNKNOWN && is_present(fields.amount)) {
        return "a refund's amount must be a whole number of minor units, or be left out";
    }
    return nullptr;
}
