/* The members and ranges of the paid list. */
#include "core/protocol/paid_list.h"

static void
add_prefix(sk_buf_t *out, const sk_order_t *order)
{
    sk_buf_add(out, order->buyer, strlen(order->buyer) + 1);
    sk_buf_add_big_endian(out, order->sequence, sizeof(uint32_t));
}

void
sk_paid_list_encode_member(const sk_order_t *order, sk_buf_t *out)
{
    add_prefix(out, order);
    sk_order_encode(order, out);
}

bool
sk_paid_list_decode_member(sk_text_t member, sk_order_t *order)
{
    size_t prefix_len =
        (member.len == 0 ? 0 : strnlen(member.data, member.len)) + 1 + sizeof(uint32_t);

    return prefix_len < member.len &&
           sk_order_decode((sk_text_t){member.data + prefix_len, member.len - prefix_len}, order);
}

void
sk_paid_list_add_buyer_bound(sk_buf_t *out, const char *buyer, sk_bound_e bound)
{
    sk_buf_add_string(out, "(");
    sk_buf_add_string(out, buyer);
    sk_buf_add(out, bound == SK_BOUND_MIN ? "\0" : "\1", 1);
}

/* An encoded order starts with its id, and then a version tag between these two bytes. */
void
sk_paid_list_add_order_bound(sk_buf_t *out, const sk_order_t *order, sk_bound_e bound)
{
    sk_buf_add_string(out, "(");
    add_prefix(out, order);
    sk_buf_add(out, order->id.bytes, sizeof(order->id.bytes));
    sk_buf_add(out, bound == SK_BOUND_MIN ? "\0" : "\xff", 1);
}
