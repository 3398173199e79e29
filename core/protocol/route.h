/*
 * The routes by which a part reaches its sale's queue. Each queue has two routing keys: its name,
 * and one that only a consumer of format 2 binds. A part that an older worker would park or misread
 * takes the second, so the broker returns it, and the sender reports a failure, until then.
 */
#ifndef SK_CORE_PROTOCOL_ROUTE_H
#define SK_CORE_PROTOCOL_ROUTE_H

#include "core/protocol/keys.h"
#include "core/protocol/message.h"

constexpr int SK_ROUTE_COUNT = 2 * SK_QUEUE_COUNT;

static inline uint32_t
sk_get_format_2_route(uint32_t queue)
{
    return SK_QUEUE_COUNT + queue;
}

/* Returns a number below SK_ROUTE_COUNT. */
uint32_t sk_part_get_route(const sk_part_t *part);

/* seckill.queue.N or seckill.queue.N.v2 */
sk_name_t sk_format_route_key(uint32_t route);

#endif
