/*
 * The event loop's interface to the thread pool. A call is a job together with its callback and its
 * deadline. It is allocated outside any request's pool, so it outlives a client that disconnects,
 * and it is freed when the job returns, however long after the deadline.
 */
#ifndef SK_MODULE_BACKEND_DISPATCH_H
#define SK_MODULE_BACKEND_DISPATCH_H

#include "module/http/context.h"

#include "core/protocol/message.h"
#include "module/backend/job.h"

typedef struct sk_call_s sk_call_t;
struct sk_cached_sale_s;

/*
 * Runs at most once, and not at all if the call's request has been terminated. `request` is null
 * for a call that was created without one. With SK_UNAVAILABLE a thread may still hold the job, and
 * only `job->sale` may be read.
 */
typedef void (*sk_call_callback_pt)(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome);

struct sk_call_s {
    sk_job_t *job; /* the struct of the call's kind, which follows the call in one allocation */
    sk_call_callback_pt callback;
    void *callback_data;
    sk_request_t *request;
    sk_outcome_e outcome;
    size_t publish_bytes;   /* its share of the limit on unconfirmed payloads */
    ngx_queue_t queue_node; /* in the concurrency limit's queue, then in the deadline queue */

    /* The owner of `job->sale`, and the function that releases it when the call is freed. */
    struct sk_cached_sale_s *cached_sale;
    void (*release_sale)(struct sk_cached_sale_s *cached_sale);

    /* Set by the concurrency limit. `release_window_slot` runs when the call is freed. */
    int64_t ticket;
    int64_t queue_deadline_ms;
    void (*release_window_slot)(void);
};

[[nodiscard]] ngx_int_t sk_backend_start(ngx_cycle_t *cycle, const sk_main_conf_t *conf);

/* Joins the threads, or exits the process if one is blocked. */
void sk_backend_stop(void);

/* Logs each change in an executor's health, and publishes the broker's in shared memory. */
void sk_backend_report_health(void);

/* Whether the broker, or the one queue to which `call` would publish, is known to be down. */
bool sk_call_is_queue_down(const sk_call_t *call);

/* Returns a call with a zeroed job, or null if too many calls exist or allocation fails. */
[[nodiscard]] sk_call_t *sk_call_create(sk_job_kind_e kind, sk_call_callback_pt callback);

/* The same, for `request` and its buyer. If it returns null, a response has been sent. */
[[nodiscard]] sk_call_t *sk_call_create_for_request(sk_request_t *request, sk_job_kind_e kind,
                                                    sk_call_callback_pt callback);

/* Starts the deadline. The calls of one event loop iteration reach the thread pool together. */
void sk_call_submit(sk_call_t *call);

/* Submits or rejects a request's SK_JOB_PUBLISH call, which sends `part` to its sale's queue. */
void sk_call_publish(sk_call_t *call, const sk_part_t *part);

/*
 * Runs the callback of a call that no executor holds, and frees the call. It resumes the request,
 * which may free the connection, so a request stage must use sk_call_reject instead.
 */
void sk_call_complete(sk_call_t *call, sk_outcome_e outcome);

/* The same, for the request stage that has just created `call`. */
void sk_call_reject(sk_call_t *call, sk_outcome_e outcome);

#endif
