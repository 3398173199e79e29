#include "worker/redis/clock.h"

#include "core/base/text.h"

static bool
parse_time_reply(const redisReply *reply, int64_t *now_ms)
{
    uint64_t seconds = 0;
    uint64_t microseconds = 0;

    if (!sk_text_parse_number(sk_reply_get_text(sk_reply_get_element(reply, 0)),
                              SK_TIME_MAX_MS / 1000, &seconds) ||
        !sk_text_parse_number(sk_reply_get_text(sk_reply_get_element(reply, 1)), UINT32_MAX,
                              &microseconds)) {
        return sk_fail("Redis: the reply to TIME is not seconds and microseconds");
    }
    *now_ms = (int64_t) (seconds * 1000 + microseconds / 1000);
    return true;
}

bool
sk_fetch_redis_time(sk_connections_t *connections, sk_text_t key, int64_t *now_ms)
{
    sk_pipeline_t pipeline = {};

    sk_pipeline_reset(&pipeline, key);
    size_t time_index = sk_pipeline_add_command(&pipeline, "TIME");
    bool succeeded = sk_execute_pipeline(connections, &pipeline) &&
                     parse_time_reply(sk_pipeline_get_reply(&pipeline, time_index), now_ms);
    sk_pipeline_free(&pipeline);
    return succeeded;
}
