/* One ZCOUNT for each line. An order ahead that shares two items is counted twice. */
#include "module/backend/redis/position.h"

static void
build_position(sk_job_group_t *group)
{
    sk_pipeline_t *pipeline = &group->pipeline;
    sk_name_t waiting = sk_group_format_key(group, SK_KEY_WAITING);

    group->reply_index.counters =
        sk_pipeline_add_key_command(pipeline, "GET", sk_group_format_key(group, SK_KEY_COUNTERS));
    for (const sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        const sk_order_t *order = &((const sk_position_job_t *) job)->order;

        for (uint32_t i = 0; i < order->line_count; i++) {
            uint32_t item = order->lines[i].item;
            sk_pipeline_add_key_command(pipeline, "ZCOUNT", waiting);
            sk_pipeline_append_number(pipeline, sk_get_waiting_score(item, 0));
            sk_pipeline_append_number(pipeline, sk_get_waiting_score(item, order->rank - 1));
        }
    }
}

static const sk_redis_operation_t *
parse_position(sk_job_group_t *group)
{
    size_t reply_index = group->reply_index.counters;
    const redisReply *value = sk_pipeline_get_reply(&group->pipeline, reply_index);

    /* The keys of a closed epoch are deleted, and would give every order position 1. */
    if (!sk_counters_are_initialized(sk_reply_get_text(value))) {
        return nullptr;
    }
    for (sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        sk_position_job_t *query = (sk_position_job_t *) job;

        query->position = 1;
        for (uint32_t i = 0; i < query->order.line_count; i++) {
            query->position += sk_pipeline_get_reply(&group->pipeline, ++reply_index)->integer;
        }
        job->outcome = SK_OK;
    }
    return nullptr;
}

const sk_redis_operation_t sk_position_operation = {.build = build_position,
                                                    .parse = parse_position};
