/* A payment notification: the fields that were read from a provider's request. */
#ifndef SK_CORE_MODEL_NOTIFICATION_H
#define SK_CORE_MODEL_NOTIFICATION_H

#include "core/model/order.h"

constexpr int SK_NOTIFICATION_BODY_MAX = 65536;
constexpr int SK_PAYMENT_ID_MAX = 255;
constexpr int SK_AMOUNT_UNKNOWN = -1;

/* These numbers are stored. */
typedef enum {
    SK_NOTIFICATION_SUCCEEDED, /* `amount` was charged, after tax, shipping and discounts */
    SK_NOTIFICATION_FAILED,
    /* `amount` is the running total, or this refund alone if it has a `refund_id`. */
    SK_NOTIFICATION_REFUNDED,
    SK_NOTIFICATION_REFUND_FAILED, /* `amount` is that of the one refund */
    SK_NOTIFICATION_DISPUTE_OPENED,
    SK_NOTIFICATION_DISPUTE_WON,
    SK_NOTIFICATION_DISPUTE_LOST,
    SK_NOTIFICATION_DISMISSED /* from the operator: no refund is due any more */
} sk_notification_type_e;

/* Every string is plain text. A provider leaves a value empty if it is not. */
typedef struct {
    sk_notification_type_e type;
    char provider[16];
    char payment[SK_PAYMENT_ID_MAX + 1]; /* never empty; unique within the provider */
    bool has_order;
    sk_id_t order;
    bool is_foreign; /* it is for another product or account, and may not pay `order` */
    int64_t amount;  /* SK_AMOUNT_UNKNOWN in a refund means the whole payment */
    bool has_subtotal;
    int64_t subtotal; /* what must equal the order's amount; may be SK_AMOUNT_UNKNOWN */
    char currency[4];
    char refund_id[SK_PAYMENT_ID_MAX + 1]; /* may be empty */
    int64_t occurred_at_ms; /* by the provider's clock, equal in every retry; zero if unknown */
    int64_t received_at_ms;
} sk_notification_t;

static inline int64_t
sk_notification_get_subtotal(const sk_notification_t *notification)
{
    return notification->has_subtotal ? notification->subtotal : notification->amount;
}

/* Whether the notification means the same to a worker of format 1, which skips the later fields. */
bool sk_notification_fits_format_1(const sk_notification_t *notification);

void sk_notification_encode(const sk_notification_t *notification, sk_buf_t *out);
void sk_notification_read(sk_reader_t *in, sk_notification_t *notification);

/* An amount from SK_AMOUNT_UNKNOWN to SK_AMOUNT_MAX. */
void sk_amount_encode(int64_t amount, sk_buf_t *out);
int64_t sk_amount_read(sk_reader_t *in);

#endif
