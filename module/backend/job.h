/*
 * The part that all backend jobs share, and a FIFO queue of them. The event loop allocates and
 * frees a job; from submission to completion it belongs to the executor that holds it. In this
 * directory only dispatch.c uses nginx.
 */
#ifndef SK_MODULE_BACKEND_JOB_H
#define SK_MODULE_BACKEND_JOB_H

#include "core/model/order.h"
#include "core/model/outcome.h"

typedef enum {
    SK_JOB_PURCHASE,
    SK_JOB_ORDER_LOOKUP,
    SK_JOB_ORDER_FETCH,
    SK_JOB_POSITION,
    SK_JOB_CHANGE_SCAN,
    SK_JOB_GATE_SLOT,
    SK_JOB_GATE_RELEASE,
    SK_JOB_LEASE,
    SK_JOB_PUBLISH,
    SK_JOB_CACHE_REFRESH,
    SK_JOB_JWKS_FETCH,
    SK_JOB_KIND_COUNT
} sk_job_kind_e;

typedef struct sk_job_s sk_job_t;

/* The first member of each kind's struct. */
struct sk_job_s {
    sk_job_t *next;
    sk_job_kind_e kind;
    sk_outcome_e outcome;  /* SK_UNAVAILABLE until an operation sets it */
    int64_t deadline_ms;   /* monotonic */
    const sk_sale_t *sale; /* may be null; valid only until the job is completed */
    char buyer[SK_BUYER_MAX + 1];
    sk_buf_t payload;     /* freed with the job; its kind defines the content */
    size_t message_index; /* in the AMQP executor's publish batch */
};

/* A zeroed queue is empty. */
typedef struct {
    sk_job_t *first;
    sk_job_t *last;
    size_t count;
} sk_job_queue_t;

/* Moves all jobs of `source` to the end of `queue`. */
static inline void
sk_job_queue_splice(sk_job_queue_t *queue, sk_job_queue_t *source)
{
    if (source->count > 0) {
        *(queue->count == 0 ? &queue->first : &queue->last->next) = source->first;
        queue->last = source->last;
        queue->count += source->count;
        *source = (sk_job_queue_t){};
    }
}

static inline void
sk_job_queue_push(sk_job_queue_t *queue, sk_job_t *job)
{
    job->next = nullptr;
    sk_job_queue_splice(queue, &(sk_job_queue_t){job, job, 1});
}

/* Returns null if `queue` is empty. */
static inline sk_job_t *
sk_job_queue_pop(sk_job_queue_t *queue)
{
    sk_job_t *job = queue->first;

    if (job != nullptr) {
        queue->first = job->next;
        queue->count--;
    }
    return job;
}

#endif
