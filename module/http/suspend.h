/*
 * Suspends a request in a queue or on a timer, and resumes it as nginx requires. If nginx
 * terminates the request meanwhile, it is removed from both, and its call is detached.
 */
#ifndef SK_MODULE_HTTP_SUSPEND_H
#define SK_MODULE_HTTP_SUSPEND_H

#include "module/http/context.h"

/* On failure, each of these sends a response and returns false. */
bool sk_request_register_cleanup(sk_request_t *request);
bool sk_request_suspend_in_queue(sk_request_t *request, ngx_queue_t *queue);
bool sk_request_suspend_with_timer(sk_request_t *request, int64_t delay_ms, sk_stage_pt stage);

/* Initializes an event that belongs to no connection. */
void sk_event_init(ngx_event_t *event, ngx_event_handler_pt handler);

static inline sk_request_t *
sk_request_from_queue_node(ngx_queue_t *queue_node)
{
    return ngx_queue_data(queue_node, sk_request_t, queue_node);
}

/* Removes the request from its queue and timer, and runs `stage`. */
void sk_request_resume(sk_request_t *request, sk_stage_pt stage);

#endif
