/* Selects a part's routing key. */
#include "core/protocol/route.h"

uint32_t
sk_part_get_route(const sk_part_t *part)
{
    uint32_t queue = sk_get_queue_index(sk_part_get_sale(part));
    bool fits_format_1 = part->kind == SK_PART_PAYMENT
                             ? sk_notification_fits_format_1(&part->notification)
                             : part->kind <= SK_PART_BARRIER;

    return fits_format_1 ? queue : sk_get_format_2_route(queue);
}

sk_name_t
sk_format_route_key(uint32_t route)
{
    static const char suffix[] = ".v2";
    sk_name_t key = sk_format_queue_name(route % SK_QUEUE_COUNT);

    if (route >= SK_QUEUE_COUNT) {
        memcpy(key.text + key.len, suffix, sizeof(suffix));
        key.len += strlen(suffix);
    }
    return key;
}
