/* The order fetch: one HMGET for all ids of a group. */
#include "module/backend/redis/order_fetch.h"

static void
build_order_fetch(sk_job_group_t *group)
{
    sk_pipeline_t *pipeline = &group->pipeline;

    group->reply_index.counters =
        sk_pipeline_add_key_command(pipeline, "GET", sk_group_format_key(group, SK_KEY_COUNTERS));
    group->reply_index.result =
        sk_pipeline_add_key_command(pipeline, "HMGET", sk_group_format_key(group, SK_KEY_ORDERS));
    for (const sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        sk_pipeline_append_argument(
            pipeline, sk_id_get_bytes(&((const sk_order_fetch_job_t *) job)->order_id));
    }
}

static const sk_redis_operation_t *
parse_order_fetch(sk_job_group_t *group)
{
    const redisReply *reply = sk_pipeline_get_reply(&group->pipeline, group->reply_index.counters);
    size_t index = 0;

    /* Without initialized counters, a missing order may only mean that Redis was flushed. */
    if (!sk_counters_are_initialized(sk_reply_get_text(reply))) {
        return nullptr;
    }
    for (sk_job_t *job = group->jobs.first; job != nullptr; job = job->next, index++) {
        sk_text_t value = sk_group_get_element_text(group, group->reply_index.result, index);

        if (value.data == nullptr) {
            job->outcome = SK_NO_ORDER;
        } else if (sk_order_decode(value, &((sk_order_fetch_job_t *) job)->order)) {
            job->outcome = SK_OK;
        }
    }
    return nullptr;
}

const sk_redis_operation_t sk_order_fetch_operation = {.build = build_order_fetch,
                                                       .parse = parse_order_fetch};
