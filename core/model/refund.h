/* The refunds and failed refunds that have been reported for one payment, and their totals. */
#ifndef SK_CORE_MODEL_REFUND_H
#define SK_CORE_MODEL_REFUND_H

#include "core/base/list.h"
#include "core/model/notification.h"

typedef struct {
    bool has_failed;
    char id[SK_PAYMENT_ID_MAX + 1]; /* empty: `amount` is a running total, unless `has_failed` */
    int64_t amount;                 /* SK_AMOUNT_UNKNOWN: the whole payment */
    int64_t occurred_at_ms;         /* zero if unknown */
} sk_refund_t;

/* A set: its totals do not depend on the order of additions, or on repeats. */
typedef SK_LIST(sk_refund_t) sk_refunds_t;

/* Returns whether `refunds` changed. */
bool sk_refunds_add(sk_refunds_t *refunds, const sk_refund_t *refund);

typedef struct {
    int64_t peak; /* the most that was refunded at one time, before failures reversed it */
    int64_t net;
} sk_refund_totals_t;

/*
 * Neither total exceeds `payment_amount`, which must be from 0 to SK_AMOUNT_MAX. A failure reverses
 * only what occurred no later than itself, so a refund that is retried afterwards counts.
 */
sk_refund_totals_t sk_refunds_sum(const sk_refunds_t *refunds, int64_t payment_amount);

void sk_refunds_encode(const sk_refunds_t *refunds, sk_buf_t *out);

/* Appends to `refunds`. */
[[nodiscard]] bool sk_refunds_decode(sk_text_t value, sk_refunds_t *refunds);

#endif
