/*
 * Allocates gate slots exactly and without a script, in one transaction for a whole group.
 *
 * New buyers enter the sorted set after all existing members, in order of arrival. The set is
 * trimmed to the gate's size, and the new buyers who remain get their expiry time as their score.
 *
 * Millions of slots can expire together, and Redis would block while it freed them. So a command
 * removes no more members than the group has buyers, and the key has no TTL: the worker unlinks it
 * when it retires the sale.
 */
#include "module/backend/redis/gate_slots.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int64_t NEW_MEMBER_SCORE = INT64_C(1) << 52;

static const sk_redis_operation_t renewal_operation;

static int64_t
get_request_time_ms(const sk_job_group_t *group)
{
    return ((const sk_gate_slot_job_t *) group->jobs.last)->requested_at_ms;
}

static void
append_scored_buyers(sk_job_group_t *group, int64_t score, int64_t step)
{
    for (const sk_job_t *job = group->jobs.first; job != nullptr; job = job->next, score += step) {
        sk_pipeline_append_number(&group->pipeline, score);
        sk_pipeline_append_string(&group->pipeline, job->buyer);
    }
}

/*
 * Removes up to `count` expired slots. ZREMRANGEBYSCORE has no limit, so this removes the lowest
 * `count` ranks instead, while as many placeholders lie between the expired slots and the others.
 */
static void
add_expiry_commands(sk_pipeline_t *pipeline, sk_name_t gate, int64_t now_ms, size_t count)
{
    char score[32];
    char placeholder[32];

    snprintf(score, sizeof(score), "%" PRId64 ".5", now_ms);
    sk_pipeline_add_key_command(pipeline, "ZADD", gate);
    for (size_t i = 0; i < count; i++) {
        /* A buyer's id has no control characters. */
        snprintf(placeholder, sizeof(placeholder), "\t%zu", i);
        sk_pipeline_append_string(pipeline, score);
        sk_pipeline_append_string(pipeline, placeholder);
    }
    sk_pipeline_add_key_command(pipeline, "ZREMRANGEBYRANK", gate);
    sk_pipeline_append_number(pipeline, 0);
    sk_pipeline_append_number(pipeline, (int64_t) count - 1);

    sk_pipeline_add_key_command(pipeline, "ZREMRANGEBYSCORE", gate);
    sk_pipeline_append_string(pipeline, score);
    sk_pipeline_append_string(pipeline, score);
}

static void
build_allocation(sk_job_group_t *group)
{
    const sk_sale_t *sale = group->sale;
    sk_pipeline_t *pipeline = &group->pipeline;
    sk_name_t gate = sk_format_gate_key(sale->number);
    int64_t now_ms = get_request_time_ms(group);
    int64_t slot_count = (int64_t) sk_sale_count_gate_slots(sale);

    add_expiry_commands(pipeline, gate, now_ms, group->jobs.count);

    sk_pipeline_add_key_command(pipeline, "ZADD", gate);
    sk_pipeline_append_string(pipeline, "NX");
    append_scored_buyers(group, NEW_MEMBER_SCORE, 1);

    /* The set is longer than this range only after the operator has made the gate smaller. */
    sk_pipeline_add_key_command(pipeline, "ZREMRANGEBYRANK", gate);
    sk_pipeline_append_number(pipeline, slot_count);
    sk_pipeline_append_number(pipeline, slot_count + (int64_t) group->jobs.count - 1);

    /* LT keeps an earlier expiry time, so a repeated request does not extend a slot. */
    sk_pipeline_add_key_command(pipeline, "ZADD", gate);
    sk_pipeline_append_string(pipeline, "XX");
    sk_pipeline_append_string(pipeline, "LT");
    append_scored_buyers(group, now_ms + sale->token_ttl_ms, 0);

    group->reply_index.result = sk_pipeline_add_key_command(pipeline, "ZMSCORE", gate);
    sk_group_append_buyers(group);
}

/* Leaves in `group->jobs` the buyers whose own expired slot is still in the set. */
static const sk_redis_operation_t *
parse_allocation(sk_job_group_t *group)
{
    int64_t now_ms = get_request_time_ms(group);
    sk_job_queue_t jobs = {};

    sk_job_queue_splice(&jobs, &group->jobs);
    for (size_t i = 0; jobs.count > 0; i++) {
        sk_gate_slot_job_t *job = (sk_gate_slot_job_t *) sk_job_queue_pop(&jobs);
        sk_text_t score = sk_group_get_element_text(group, group->reply_index.result, i);
        bool has_slot = score.data != nullptr;

        job->expires_at_ms = has_slot ? (int64_t) strtod(score.data, nullptr) : 0;
        if (has_slot && job->expires_at_ms <= now_ms && group->operation != &renewal_operation) {
            sk_job_queue_push(&group->jobs, &job->base);
        } else {
            job->base.outcome = has_slot ? SK_OK : SK_GATE_FULL;
            sk_job_queue_push(&group->completed_jobs, &job->base);
        }
    }
    return group->jobs.count > 0 ? &renewal_operation : nullptr;
}

static void
build_release(sk_job_group_t *group)
{
    sk_pipeline_add_key_command(&group->pipeline, "ZREM", sk_format_gate_key(group->sale->number));
    sk_group_append_buyers(group);
}

static const sk_redis_operation_t *
parse_release(sk_job_group_t *)
{
    return nullptr;
}

static void
build_renewal(sk_job_group_t *group)
{
    build_release(group);
    build_allocation(group);
}

static const sk_redis_operation_t renewal_operation = {.build = build_renewal,
                                                       .parse = parse_allocation};
const sk_redis_operation_t sk_gate_slots_operation = {.build = build_allocation,
                                                      .parse = parse_allocation};
const sk_redis_operation_t sk_gate_release_operation = {.build = build_release,
                                                        .parse = parse_release};
