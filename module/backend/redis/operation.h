/*
 * A Redis operation turns a group of jobs into one transaction, and its replies into their
 * outcomes. The Redis executor owns the groups and runs the operations.
 */
#ifndef SK_MODULE_BACKEND_REDIS_OPERATION_H
#define SK_MODULE_BACKEND_REDIS_OPERATION_H

#include "clients/redis/client.h"
#include "core/model/batch.h"
#include "module/backend/job.h"
#include "module/backend/redis/entropy.h"

constexpr int SK_REDIS_TIMEOUT_MS = 1000;

typedef struct sk_redis_operation_s sk_redis_operation_t;

/* Jobs of one kind and one sale. A job without a sale has a group to itself. */
typedef struct {
    sk_job_kind_e kind;
    const sk_sale_t *sale;                 /* kept alive by the group's jobs, and no longer */
    const sk_redis_operation_t *operation; /* null once the last one has ended */
    sk_pipeline_t pipeline;
    sk_entropy_t *entropy;

    sk_job_queue_t jobs;            /* the operation's input; completed after the last operation */
    sk_job_queue_t completed_jobs;  /* moved here by an operation, to skip the next one */
    sk_job_queue_t jobs_to_publish; /* moved here by an operation, for the AMQP executor */

    /* Reply indexes, which `build` stores for `parse`. */
    struct {
        size_t result;
        size_t counters;
        size_t holds;
        size_t past_orders;
        size_t paid_lists;
        size_t buyer_locks;
    } reply_index;

    sk_buf_t buyer_locks; /* the group's member of the lock set; empty if it has none */
    sk_batch_t batch;
} sk_job_group_t;

struct sk_redis_operation_s {
    /* Adds the commands to `group->pipeline`, inside a transaction that the executor opens. */
    void (*build)(sk_job_group_t *group);

    /* Called only if the transaction committed. Returns the group's next operation, or null. */
    const sk_redis_operation_t *(*parse)(sk_job_group_t *group);
};

static inline sk_name_t
sk_group_format_key(const sk_job_group_t *group, sk_key_e kind)
{
    return sk_format_epoch_key(kind, group->sale->number, group->sale->epoch);
}

/* Appends each job's buyer to the current command. */
static inline void
sk_group_append_buyers(sk_job_group_t *group)
{
    for (const sk_job_t *job = group->jobs.first; job != nullptr; job = job->next) {
        sk_pipeline_append_string(&group->pipeline, job->buyer);
    }
}

/* One element of the array reply at `reply_index`; absent if it is nil or missing. */
static inline sk_text_t
sk_group_get_element_text(const sk_job_group_t *group, size_t reply_index, size_t element_index)
{
    return sk_reply_get_text(
        sk_reply_get_element(sk_pipeline_get_reply(&group->pipeline, reply_index), element_index));
}

#endif
