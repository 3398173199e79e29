/* Null-safe accessors for hiredis replies. */
#include "clients/redis/reply.h"

const redisReply *
sk_reply_get_element(const redisReply *array, size_t index)
{
    bool present = array != nullptr && array->type == REDIS_REPLY_ARRAY && index < array->elements;

    return present ? array->element[index] : nullptr;
}

sk_text_t
sk_reply_get_typed_text(const redisReply *reply, int type)
{
    bool present = reply != nullptr && reply->type == type;

    return present ? (sk_text_t){reply->str, reply->len} : (sk_text_t){};
}

sk_text_t
sk_reply_get_text(const redisReply *reply)
{
    return sk_reply_get_typed_text(reply, REDIS_REPLY_STRING);
}
