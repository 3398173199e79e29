/*
 * The lease: one BITFIELD command, for a group of one job.
 *
 * The field is the time at which the bucket will be full, as in core/rate_limit/token_bucket.h.
 * Saturation at zero and at the field's maximum replaces the two comparisons that a script would
 * make.
 */
#include "module/backend/redis/lease.h"

constexpr int64_t FIELD_MAX = INT64_MAX;
constexpr int KEY_TTL_MARGIN_MS = 1000;

/* The increments, which are also the elements of the BITFIELD reply. */
enum {
    DEBT,
    RAISED,
    GRANTED,
    LOWERED,
    RESTORED,
    INCREMENT_COUNT
};

static void
build_lease(sk_job_group_t *group)
{
    const sk_lease_job_t *job = (const sk_lease_job_t *) group->jobs.first;
    sk_pipeline_t *pipeline = &group->pipeline;
    sk_text_t key = sk_buf_get_text(&job->base.payload);
    int64_t headroom_ns = FIELD_MAX - job->burst_ns;
    const int64_t increments[INCREMENT_COUNT] = {
        [DEBT] = -job->now_ns,         /* the current debt, at least zero */
        [RAISED] = headroom_ns,        /* a full burst of debt is now FIELD_MAX */
        [GRANTED] = job->requested_ns, /* as much as fits */
        [LOWERED] = -headroom_ns,      [RESTORED] = job->now_ns,
    };

    group->reply_index.result = sk_pipeline_add_command(pipeline, "BITFIELD");
    sk_pipeline_append_argument(pipeline, key);
    sk_pipeline_append_string(pipeline, "OVERFLOW");
    sk_pipeline_append_string(pipeline, "SAT");
    for (size_t i = 0; i < INCREMENT_COUNT; i++) {
        sk_pipeline_append_string(pipeline, "INCRBY");
        sk_pipeline_append_string(pipeline, "u63");
        sk_pipeline_append_number(pipeline, 0);
        sk_pipeline_append_number(pipeline, increments[i]);
    }
    sk_pipeline_add_command(pipeline, "PEXPIRE");
    sk_pipeline_append_argument(pipeline, key);
    sk_pipeline_append_number(pipeline, job->burst_ns / 1000000 + KEY_TTL_MARGIN_MS);
}

static const sk_redis_operation_t *
parse_lease(sk_job_group_t *group)
{
    const redisReply *values = sk_pipeline_get_reply(&group->pipeline, group->reply_index.result);
    const redisReply *before = sk_reply_get_element(values, RAISED);
    const redisReply *after = sk_reply_get_element(values, GRANTED);
    sk_lease_job_t *job = (sk_lease_job_t *) group->jobs.first;

    if (before != nullptr && after != nullptr) {
        job->granted_ns = after->integer - before->integer;
        job->base.outcome = SK_OK;
    }
    return nullptr;
}

const sk_redis_operation_t sk_lease_operation = {.build = build_lease, .parse = parse_lease};
