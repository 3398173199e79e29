/*
 * The paid orders of a sale with max_units, in the sorted set SK_KEY_PAID. Every score is zero. A
 * member is the buyer, a NUL, the big-endian sequence and the encoded order, so that each buyer's
 * orders are one lexicographic range, oldest first.
 */
#ifndef SK_CORE_PROTOCOL_PAID_LIST_H
#define SK_CORE_PROTOCOL_PAID_LIST_H

#include "core/model/order.h"

typedef enum {
    SK_BOUND_MIN,
    SK_BOUND_MAX
} sk_bound_e;

void sk_paid_list_encode_member(const sk_order_t *order, sk_buf_t *out);
[[nodiscard]] bool sk_paid_list_decode_member(sk_text_t member, sk_order_t *order);

/* Appends a BYLEX bound of the members of `buyer`. */
void sk_paid_list_add_buyer_bound(sk_buf_t *out, const char *buyer, sk_bound_e bound);

/* Appends a BYLEX bound of the member of `order`, whatever its other fields are. */
void sk_paid_list_add_order_bound(sk_buf_t *out, const sk_order_t *order, sk_bound_e bound);

#endif
