/*
 * The Redis executor. The jobs that were queued while one batch was in flight form the next. All
 * groups of a batch share each round trip, so a batch takes two at most, however many sales it
 * covers.
 */
#include "module/backend/redis_executor.h"

#include <assert.h>
#include <stdlib.h>

#include "clients/net/clock.h"
#include "module/backend/job_types.h"
#include "module/backend/redis/operation.h"

constexpr int GROUP_CACHE_SIZE = 8192;
/* Pipeline buffers up to this size are reused. A larger group amortizes a new allocation. */
constexpr int RETAINED_BUFFER_BYTES = 1024;

/*
 * One message costs the broker as much as a hundred orders cost all other servers, so a large batch
 * is followed by a delay in which the next one grows. This takes effect above 12,000 purchases a
 * second in one process; a single purchase is never delayed.
 */
constexpr int PURCHASES_PER_DELAY_MS = 12;
constexpr int DELAY_MAX_MS = 7;

typedef struct {
    sk_redis_t *redis;
    sk_entropy_t entropy;
    size_t group_count;
    sk_job_group_t groups[SK_BATCH_MAX];
    sk_pipeline_t *pipelines[SK_BATCH_MAX];
    uint16_t group_cache[GROUP_CACHE_SIZE]; /* the latest group index, by sale and job kind */
} redis_state_t;

static sk_job_group_t *
add_group(redis_state_t *state, const sk_job_t *job)
{
    sk_job_group_t *group = &state->groups[state->group_count++];

    *group = (sk_job_group_t){.kind = job->kind,
                              .sale = job->sale,
                              .operation = sk_job_types[job->kind].redis_operation,
                              .pipeline = group->pipeline,
                              .entropy = &state->entropy};
    assert(group->operation != nullptr);
    return group;
}

/* A collision in `group_cache` only splits a group in two. */
static sk_job_group_t *
find_or_add_group(redis_state_t *state, const sk_job_t *job)
{
    if (job->sale == nullptr) {
        return add_group(state, job);
    }
    uint16_t *index =
        &state->group_cache[(job->sale->number * SK_JOB_KIND_COUNT + job->kind) % GROUP_CACHE_SIZE];
    sk_job_group_t *group = &state->groups[*index];
    if (*index < state->group_count && group->kind == job->kind && group->sale == job->sale) {
        return group;
    }
    *index = (uint16_t) state->group_count;
    return add_group(state, job);
}

/*
 * Builds the transaction of `group->operation`, for the Redis instance that the sale was built on.
 * The job of a group without a sale has its key in `payload`.
 */
static void
build_transaction(sk_job_group_t *group)
{
    sk_pipeline_t *pipeline = &group->pipeline;

    if (group->sale != nullptr) {
        sk_name_t record_key = sk_format_record_key(group->sale->number);
        sk_pipeline_reset(pipeline, sk_name_get_text(&record_key));
        pipeline->required_instance = group->sale->instance;
    } else {
        sk_pipeline_reset(pipeline, sk_buf_get_text(&group->jobs.first->payload));
    }
    sk_pipeline_begin_transaction(pipeline);
    group->operation->build(group);
    sk_pipeline_end_transaction(pipeline);
}

/* Groups up to SK_BATCH_MAX of `jobs`, and completes those that are past their deadline. */
static void
start_batch(sk_executor_t *executor, sk_job_queue_t *jobs, int64_t now_ms)
{
    redis_state_t *state = executor->state;
    sk_job_queue_t expired_jobs = {};

    state->group_count = 0;
    for (size_t i = 0; i < SK_BATCH_MAX && jobs->count > 0; i++) {
        sk_job_t *job = sk_job_queue_pop(jobs);
        sk_job_queue_push(
            job->deadline_ms > now_ms ? &find_or_add_group(state, job)->jobs : &expired_jobs, job);
    }
    sk_executor_complete_jobs(executor, &expired_jobs);
    for (size_t i = 0; i < state->group_count; i++) {
        build_transaction(&state->groups[i]);
    }
}

/* Fills `state->pipelines` from the groups that have an operation, and returns their number. */
static size_t
collect_pipelines(redis_state_t *state)
{
    size_t pipeline_count = 0;

    for (size_t i = 0; i < state->group_count; i++) {
        if (state->groups[i].operation != nullptr) {
            state->pipelines[pipeline_count++] = &state->groups[i].pipeline;
        }
    }
    return pipeline_count;
}

static void
forward_to_broker(sk_executor_t *executor, sk_job_queue_t *jobs)
{
    sk_job_queue_t by_target[SK_EXECUTOR_COUNT] = {};

    while (jobs->count > 0) {
        sk_job_t *job = sk_job_queue_pop(jobs);
        sk_job_queue_push(&by_target[sk_job_get_amqp_executor(job)], job);
    }
    for (sk_executor_e target = 0; target < SK_EXECUTOR_COUNT; target++) {
        if (by_target[target].count > 0) {
            sk_executor_forward_jobs(executor, target, &by_target[target]);
        }
    }
}

/*
 * Parses the replies of one round trip and builds the next. Returns the number of jobs that were
 * forwarded to the AMQP executor.
 */
static size_t
advance_groups(sk_executor_t *executor)
{
    redis_state_t *state = executor->state;
    sk_job_queue_t completed_jobs = {};
    sk_job_queue_t jobs_to_publish = {};

    for (size_t i = 0; i < state->group_count; i++) {
        sk_job_group_t *group = &state->groups[i];
        if (group->operation == nullptr) {
            continue;
        }
        group->operation =
            sk_pipeline_is_committed(&group->pipeline) ? group->operation->parse(group) : nullptr;
        /* Must precede the completion of any job, which may release the group's sale. */
        if (group->operation != nullptr) {
            build_transaction(group);
        } else {
            sk_job_queue_splice(&completed_jobs, &group->jobs);
        }
        sk_job_queue_splice(&completed_jobs, &group->completed_jobs);
        sk_job_queue_splice(&jobs_to_publish, &group->jobs_to_publish);
    }
    size_t forwarded_count = jobs_to_publish.count;
    forward_to_broker(executor, &jobs_to_publish);
    sk_executor_complete_jobs(executor, &completed_jobs);
    return forwarded_count;
}

static void
free_group_buffers(redis_state_t *state)
{
    for (size_t i = 0; i < state->group_count; i++) {
        sk_job_group_t *group = &state->groups[i];

        assert(group->jobs.count == 0 && group->completed_jobs.count == 0);
        if (group->pipeline.commands.capacity > RETAINED_BUFFER_BYTES) {
            sk_pipeline_free(&group->pipeline);
        }
        sk_batch_free(&group->batch);
        sk_buf_free(&group->buyer_locks);
    }
}

static void
run_redis_batch(sk_executor_t *executor, sk_job_queue_t *jobs)
{
    redis_state_t *state = executor->state;
    int64_t started_at_ms = sk_get_monotonic_ms();
    size_t forwarded_count = 0;
    bool is_healthy = true;

    start_batch(executor, jobs, started_at_ms);
    for (size_t count = collect_pipelines(state); count > 0; count = collect_pipelines(state)) {
        is_healthy &= sk_redis_execute(state->redis, state->pipelines, count,
                                       sk_get_monotonic_ms() + SK_REDIS_TIMEOUT_MS);
        forwarded_count += advance_groups(executor);
    }
    free_group_buffers(state);
    if (state->group_count > 0) {
        sk_executor_set_health(executor, is_healthy ? nullptr : sk_redis_get_error(state->redis));
    }
    if (forwarded_count < SK_BATCH_MAX / 2 && jobs->count == 0) {
        int64_t delay_ms = (int64_t) (forwarded_count / PURCHASES_PER_DELAY_MS);
        executor->not_before_ms =
            started_at_ms + (delay_ms < DELAY_MAX_MS ? delay_ms : DELAY_MAX_MS);
    }
}

static void *
create_redis_state(const sk_thread_pool_t *pool)
{
    redis_state_t *state = calloc(1, sizeof(*state));

    if (state == nullptr) {
        return nullptr;
    }
    state->redis = sk_redis_open(pool->redis, pool->stop_fd);
    if (state->redis == nullptr) {
        free(state);
        return nullptr;
    }
    return state;
}

static void
free_redis_state(void *data)
{
    redis_state_t *state = data;

    for (size_t i = 0; i < SK_BATCH_MAX; i++) {
        sk_pipeline_free(&state->groups[i].pipeline);
    }
    sk_redis_close(state->redis);
    free(state);
}

const sk_executor_type_t sk_redis_executor_type = {
    .activity = "selling from Redis",
    .create_state = create_redis_state,
    .run_batch = run_redis_batch,
    .free_state = free_redis_state,
};
