/* A payment as it is stored and reported. core/model/payment_state.h has its transitions. */
#ifndef SK_CORE_MODEL_PAYMENT_H
#define SK_CORE_MODEL_PAYMENT_H

#include "core/model/notification.h"

/* These numbers are stored. */
typedef enum {
    SK_PAYMENT_ACCEPTED,
    SK_PAYMENT_FAILED,
    SK_PAYMENT_REFUND_DUE,
    SK_PAYMENT_REFUNDED,
    SK_PAYMENT_UNMATCHED,
    SK_PAYMENT_PENDING, /* it is late, and its order's units are being reserved again */
    SK_PAYMENT_DISMISSED
} sk_payment_status_e;

/* These numbers are stored. */
typedef enum {
    SK_REASON_IN_TIME,
    SK_REASON_DECLINED,
    SK_REASON_LATE,
    SK_REASON_SECOND,
    SK_REASON_WRONG_AMOUNT,
    SK_REASON_WRONG_CURRENCY,
    SK_REASON_UNMATCHED,
    SK_REASON_CANCELLED,
    SK_REASON_REFUND_ONLY,    /* no success notification has arrived */
    SK_REASON_REFUNDED_FIRST, /* it was returned in full before it could pay its order */
    SK_REASON_PAID_LATE,
    SK_REASON_EARLY,
    SK_REASON_REFUND_FAILED, /* it had paid its order */
    SK_REASON_FOREIGN,
    SK_REASON_DUPLICATE_ID,
    SK_REASON_DISPUTE_ONLY /* no success notification has arrived */
} sk_payment_reason_e;

/* These numbers are stored. A payment's dispute only advances. */
typedef enum {
    SK_DISPUTE_NONE,
    SK_DISPUTE_OPEN,
    SK_DISPUTE_WON,
    SK_DISPUTE_LOST
} sk_dispute_e;

typedef struct {
    char provider[16];
    char id[SK_PAYMENT_ID_MAX + 1];
    bool has_order;
    sk_id_t order;
    sk_payment_status_e status;
    sk_payment_reason_e reason;
    sk_dispute_e dispute;
    int64_t amount;   /* what was charged; may be SK_AMOUNT_UNKNOWN */
    int64_t subtotal; /* before tax, shipping and discounts; likewise */
    char currency[4];
    int64_t refunded; /* SK_AMOUNT_UNKNOWN: all of it */
} sk_payment_t;

const char *sk_payment_status_get_name(sk_payment_status_e status);
const char *sk_payment_reason_get_name(sk_payment_reason_e reason);
const char *sk_dispute_get_name(sk_dispute_e dispute);
[[nodiscard]] bool sk_payment_status_parse(sk_text_t name, sk_payment_status_e *status);
[[nodiscard]] bool sk_payment_parse_names(sk_text_t status, sk_text_t reason, sk_text_t dispute,
                                          sk_payment_t *payment);

static inline bool
sk_payment_status_is_dismissible(sk_payment_status_e status)
{
    return status == SK_PAYMENT_REFUND_DUE || status == SK_PAYMENT_UNMATCHED;
}

static inline bool
sk_payment_has_succeeded(const sk_payment_t *payment)
{
    return payment->reason != SK_REASON_DECLINED && payment->reason != SK_REASON_REFUND_ONLY &&
           payment->reason != SK_REASON_DISPUTE_ONLY;
}

/* Whether the payment succeeded, and belongs to a stored order. */
static inline bool
sk_payment_is_matched(const sk_payment_t *payment)
{
    return sk_payment_has_succeeded(payment) && payment->reason != SK_REASON_UNMATCHED &&
           payment->reason != SK_REASON_FOREIGN && payment->reason != SK_REASON_DUPLICATE_ID;
}

/* Whether the payment has ever paid its order. */
static inline bool
sk_payment_has_paid_order(const sk_payment_t *payment)
{
    return payment->reason == SK_REASON_IN_TIME || payment->reason == SK_REASON_PAID_LATE ||
           payment->reason == SK_REASON_CANCELLED || payment->reason == SK_REASON_REFUND_FAILED;
}

/* Encoding writes the current version. Reading accepts every version. */
void sk_payment_encode(const sk_payment_t *payment, sk_buf_t *out);
void sk_payment_read(sk_reader_t *in, sk_payment_t *payment);

/* Writes the payment's members in a shop event. The caller begins and ends the object. */
void sk_payment_write_members(sk_json_t *json, const sk_payment_t *payment);

#endif
