/*
 * The encoding of a payment notification. It ends in a length-prefixed section, which in format 1
 * is the provider's JSON body, and in format 2 starts with DETAILS_TAG and has further fields.
 */
#include "core/model/notification.h"

#include "core/base/text.h"

/* No JSON text starts with this byte. */
constexpr char DETAILS_TAG = 2;

bool
sk_notification_fits_format_1(const sk_notification_t *notification)
{
    return notification->type <= SK_NOTIFICATION_REFUNDED && !notification->is_foreign &&
           sk_notification_get_subtotal(notification) == notification->amount &&
           notification->refund_id[0] == '\0';
}

void
sk_amount_encode(int64_t amount, sk_buf_t *out)
{
    sk_wire_add_number(out, (uint64_t) (amount - SK_AMOUNT_UNKNOWN));
}

int64_t
sk_amount_read(sk_reader_t *in)
{
    return sk_wire_read_i64(in, SK_AMOUNT_MAX - SK_AMOUNT_UNKNOWN) + SK_AMOUNT_UNKNOWN;
}

static void
encode_details(const sk_notification_t *notification, sk_buf_t *out)
{
    char storage[sizeof(*notification)];
    sk_buf_t details = SK_BUF_ON(storage);
    int64_t occurred_at_ms = notification->occurred_at_ms;

    sk_wire_add_number(&details, DETAILS_TAG);
    sk_wire_add_number(&details, notification->is_foreign);
    sk_amount_encode(sk_notification_get_subtotal(notification), &details);
    sk_wire_add_text(&details, sk_text_from_string(notification->refund_id));
    /* An implausible time must not make an acknowledged notification unreadable. */
    sk_wire_add_number(&details, occurred_at_ms > 0 && occurred_at_ms <= SK_TIME_MAX_MS
                                     ? (uint64_t) occurred_at_ms
                                     : 0);
    sk_wire_add_text(out, sk_buf_get_text(&details));
}

void
sk_notification_encode(const sk_notification_t *notification, sk_buf_t *out)
{
    sk_wire_add_number(out, notification->type);
    sk_wire_add_text(out, sk_text_from_string(notification->provider));
    sk_wire_add_text(out, sk_text_from_string(notification->payment));
    sk_wire_add_number(out, notification->has_order);
    if (notification->has_order) {
        sk_buf_add(out, notification->order.bytes, sizeof(notification->order.bytes));
    }
    sk_amount_encode(notification->amount, out);
    sk_wire_add_text(out, sk_text_from_string(notification->currency));
    sk_wire_add_number(out, (uint64_t) notification->received_at_ms);
    encode_details(notification, out);
}

static void
read_details(sk_reader_t *in, sk_notification_t *notification)
{
    sk_reader_t details = {.rest = sk_wire_read_text(in)};

    if (details.rest.len == 0 || details.rest.data[0] != DETAILS_TAG) {
        return;
    }
    (void) sk_wire_read_number(&details, DETAILS_TAG);
    notification->is_foreign = sk_wire_read_number(&details, 1);
    notification->has_subtotal = true;
    notification->subtotal = sk_amount_read(&details);
    sk_wire_read_string(&details, notification->refund_id, sizeof(notification->refund_id));
    notification->occurred_at_ms = sk_wire_read_i64(&details, SK_TIME_MAX_MS);
    sk_wire_require(in, sk_wire_is_complete(&details));
}

void
sk_notification_read(sk_reader_t *in, sk_notification_t *notification)
{
    *notification = (sk_notification_t){
        .type = (sk_notification_type_e) sk_wire_read_u32(in, SK_NOTIFICATION_DISMISSED)};
    sk_wire_read_string(in, notification->provider, sizeof(notification->provider));
    sk_wire_read_string(in, notification->payment, sizeof(notification->payment));
    notification->has_order = sk_wire_read_number(in, 1);
    if (notification->has_order) {
        sk_wire_read_bytes(in, notification->order.bytes, sizeof(notification->order.bytes));
    }
    notification->amount = sk_amount_read(in);
    sk_wire_read_string(in, notification->currency, sizeof(notification->currency));
    notification->received_at_ms = sk_wire_read_i64(in, SK_TIME_MAX_MS);
    read_details(in, notification);
    sk_wire_require(in, notification->provider[0] != '\0' && notification->payment[0] != '\0');
}
