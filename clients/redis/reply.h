/* Null-safe accessors for hiredis replies. */
#ifndef SK_CLIENTS_REDIS_REPLY_H
#define SK_CLIENTS_REDIS_REPLY_H

#include <hiredis/hiredis.h>

#include "core/base/buffer.h"

/* Element `index` of an array; null if `array` is null, no array or too short. */
const redisReply *sk_reply_get_element(const redisReply *array, size_t index);

/* A string reply; absent text for null, nil or any other type. */
sk_text_t sk_reply_get_text(const redisReply *reply);

/* The same for a reply of `type`, such as REDIS_REPLY_ERROR. */
sk_text_t sk_reply_get_typed_text(const redisReply *reply, int type);

static inline bool
sk_reply_equals_integer(const redisReply *reply, long long number)
{
    return reply != nullptr && reply->type == REDIS_REPLY_INTEGER && reply->integer == number;
}

#endif
