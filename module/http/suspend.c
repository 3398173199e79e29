/* Suspends and resumes requests. A request's pool owns its timer. */
#include "module/http/suspend.h"

#include "clients/net/clock.h"
#include "module/http/response.h"

typedef struct sk_timer_s {
    ngx_event_t event; /* its data is the connection, which nginx's debug log expects */
    sk_request_t *request;
    sk_stage_pt stage;
} sk_timer_t;

static void
cancel_suspension(sk_request_t *request)
{
    if (request->queue_node.next != nullptr) {
        ngx_queue_remove(&request->queue_node);
        request->queue_node.next = nullptr;
    }
    if (request->timer != nullptr && request->timer->event.timer_set) {
        ngx_del_timer(&request->timer->event);
    }
}

static void
clean_up_request(void *data)
{
    sk_request_t *request = data;

    cancel_suspension(request);
    if (request->call != nullptr) {
        request->detach_call(request->call);
    }
}

bool
sk_request_register_cleanup(sk_request_t *request)
{
    if (!request->has_cleanup) {
        ngx_http_cleanup_t *cleanup = ngx_http_cleanup_add(request->r, 0);
        if (cleanup == nullptr) {
            sk_response_send_problem(request, SK_BUSY, nullptr);
            return false;
        }
        cleanup->handler = clean_up_request;
        cleanup->data = request;
        request->has_cleanup = true;
    }
    return true;
}

bool
sk_request_suspend_in_queue(sk_request_t *request, ngx_queue_t *queue)
{
    if (!sk_request_register_cleanup(request)) {
        return false;
    }
    ngx_queue_insert_tail(queue, &request->queue_node);
    return true;
}

static void
handle_timer(ngx_event_t *event)
{
    sk_timer_t *timer = (sk_timer_t *) event;
    sk_request_resume(timer->request, timer->stage);
}

bool
sk_request_suspend_with_timer(sk_request_t *request, int64_t delay_ms, sk_stage_pt stage)
{
    ngx_connection_t *connection = request->r->connection;

    if (!sk_request_register_cleanup(request)) {
        return false;
    }
    if (request->timer == nullptr) {
        request->timer = ngx_palloc(request->r->pool, sizeof(*request->timer));
        if (request->timer == nullptr) {
            sk_response_send_problem(request, SK_BUSY, nullptr);
            return false;
        }
    }
    *request->timer = (sk_timer_t){
        .event = {.handler = handle_timer, .data = connection, .log = connection->log},
        .request = request,
        .stage = stage,
    };
    ngx_add_timer(&request->timer->event, (ngx_msec_t) delay_ms);
    return true;
}

void
sk_event_init(ngx_event_t *event, ngx_event_handler_pt handler)
{
    /* nginx's debug log reads an event's data as a connection. */
    static ngx_connection_t placeholder = {.fd = -1};

    *event = (ngx_event_t){.handler = handler, .data = &placeholder, .log = ngx_cycle->log};
}

void
sk_request_resume(sk_request_t *request, sk_stage_pt stage)
{
    ngx_connection_t *connection = request->r->connection;

    cancel_suspension(request);
    ngx_http_set_log_request(connection->log, request->r);
    request->clock_ns = sk_clock_get_ns(CLOCK_MONOTONIC);
    sk_log_debug(request, "resumed");
    stage(request);
    ngx_http_run_posted_requests(connection);
}
