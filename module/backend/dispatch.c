/*
 * Submits calls to the thread pool, enforces their deadlines and runs their callbacks. This file
 * owns the calls and the pool, and runs on the event loop.
 */
#include "module/backend/dispatch.h"

#include <assert.h>
#include <ngx_channel.h>

#include "clients/net/clock.h"
#include "core/protocol/keys.h"
#include "module/backend/amqp/publish_part.h"
#include "module/backend/amqp_executor.h"
#include "module/backend/cache_refresh.h"
#include "module/backend/job_types.h"
#include "module/backend/jwks_executor.h"
#include "module/backend/purchase_job.h"
#include "module/backend/redis_executor.h"
#include "module/http/response.h"
#include "module/http/suspend.h"
#include "module/shared/zone.h"

constexpr size_t CALLS_MAX = 65536;
constexpr size_t PUBLISH_BYTES_MAX = (size_t) 16 * 1024 * 1024;

static_assert(sizeof(sk_call_t) % alignof(sk_job_t) == 0, "a job directly follows its call");

static_assert(SK_QUEUE_COUNT == 4, "executor_types has one AMQP executor for each queue");

static const sk_executor_type_t *const executor_types[SK_EXECUTOR_COUNT] = {
    [SK_EXECUTOR_AMQP] = &sk_amqp_executor_type,
    [SK_EXECUTOR_AMQP + 1] = &sk_amqp_executor_type,
    [SK_EXECUTOR_AMQP + 2] = &sk_amqp_executor_type,
    [SK_EXECUTOR_AMQP + 3] = &sk_amqp_executor_type,
    [SK_EXECUTOR_REDIS] = &sk_redis_executor_type,
    [SK_EXECUTOR_CACHE_REFRESH] = &sk_cache_refresh_executor_type,
    [SK_EXECUTOR_JWKS] = &sk_jwks_executor_type,
};

static sk_thread_pool_t pool;
static sk_job_queue_t unflushed_jobs[SK_EXECUTOR_COUNT];
static ngx_queue_t deadline_queue; /* sorted, since every call has the same timeout */
static ngx_event_t deadline_timer; /* not cancelable, so a reload waits for calls in flight */
static ngx_event_t flush_event;
static size_t call_count;
static size_t total_publish_bytes;

sk_call_t *
sk_call_create(sk_job_kind_e kind, sk_call_callback_pt callback)
{
    /* The sale cache and the keys must be refreshed even when the node is overloaded. */
    size_t limit =
        kind == SK_JOB_CACHE_REFRESH || kind == SK_JOB_JWKS_FETCH ? 2 * CALLS_MAX : CALLS_MAX;
    sk_call_t *call =
        call_count < limit ? calloc(1, sizeof(*call) + sk_job_types[kind].size) : nullptr;

    if (call != nullptr) {
        call->callback = callback;
        call->job = (sk_job_t *) (call + 1);
        call->job->kind = kind;
        call->job->outcome = SK_UNAVAILABLE;
        call_count++;
    }
    return call;
}

/* The job continues without its request, since it may already have reserved stock. */
static void
detach_call(sk_call_t *call)
{
    call->request = nullptr;
    call->callback = nullptr;
}

sk_call_t *
sk_call_create_for_request(sk_request_t *request, sk_job_kind_e kind, sk_call_callback_pt callback)
{
    assert(request->call == nullptr);
    if (!sk_request_register_cleanup(request)) {
        return nullptr;
    }
    sk_call_t *call = sk_call_create(kind, callback);
    if (call == nullptr) {
        sk_response_send_problem(request, SK_BUSY, nullptr);
        return nullptr;
    }
    call->request = request;
    request->call = call;
    request->detach_call = detach_call;
    ngx_memcpy(call->job->buyer, request->buyer, sizeof(request->buyer));
    return call;
}

static void
run_request_callback(sk_request_t *request)
{
    sk_call_t *call = request->call;
    sk_call_callback_pt callback = call->callback;

    sk_log_debug(request, "%s job ended: %s", sk_job_types[call->job->kind].name,
                 sk_outcomes[call->outcome].code);
    request->call = nullptr;
    detach_call(call);
    callback(request, call, call->outcome);
}

/* Runs the callback, unless it has run or the request has been terminated. */
static void
deliver_outcome(sk_call_t *call, sk_outcome_e outcome)
{
    if (call->queue_node.next != nullptr) {
        ngx_queue_remove(&call->queue_node);
        call->queue_node.next = nullptr;
    }
    call->outcome = outcome;
    if (call->request != nullptr) {
        sk_request_resume(call->request, run_request_callback);
    } else if (call->callback != nullptr) {
        call->callback(nullptr, call, outcome);
        call->callback = nullptr;
    }
}

static void
free_call(sk_call_t *call)
{
    assert(call->request == nullptr && call->queue_node.next == nullptr);
    if (call->release_window_slot != nullptr) {
        call->release_window_slot();
    }
    if (call->release_sale != nullptr) {
        call->release_sale(call->cached_sale);
    }
    total_publish_bytes -= call->publish_bytes;
    call_count--;
    sk_buf_free(&call->job->payload);
    free(call);
}

void
sk_call_complete(sk_call_t *call, sk_outcome_e outcome)
{
    deliver_outcome(call, outcome);
    free_call(call);
}

void
sk_call_reject(sk_call_t *call, sk_outcome_e outcome)
{
    call->outcome = outcome;
    if (call->request != nullptr) {
        run_request_callback(call->request);
    } else {
        deliver_outcome(call, outcome);
    }
    free_call(call);
}

/* Delivers SK_UNAVAILABLE for each call past its deadline, and arms `timer` for the next one. */
static void
enforce_deadlines(ngx_event_t *timer)
{
    int64_t now_ms = sk_get_monotonic_ms();

    if (timer->timer_set) {
        ngx_del_timer(timer);
    }
    while (!ngx_queue_empty(&deadline_queue)) {
        sk_call_t *call = ngx_queue_data(ngx_queue_head(&deadline_queue), sk_call_t, queue_node);
        if (call->job->deadline_ms > now_ms) {
            ngx_add_timer(timer, (ngx_msec_t) (call->job->deadline_ms - now_ms));
            return;
        }
        deliver_outcome(call, SK_UNAVAILABLE);
    }
}

static void
schedule_flush(void)
{
    ngx_post_event(&flush_event, &ngx_posted_events);
}

void
sk_call_submit(sk_call_t *call)
{
    const sk_job_type_t *type = &sk_job_types[call->job->kind];

    assert(call->queue_node.next == nullptr);
    if (call->request != nullptr) {
        sk_log_debug(call->request, "%s job submitted", type->name);
    }
    call->job->deadline_ms = sk_get_monotonic_ms() + SK_DEADLINE_MS;
    ngx_queue_insert_tail(&deadline_queue, &call->queue_node);
    sk_executor_e target =
        type->executor == SK_EXECUTOR_AMQP ? sk_job_get_amqp_executor(call->job) : type->executor;
    sk_job_queue_push(&unflushed_jobs[target], call->job);
    schedule_flush();
}

void
sk_call_publish(sk_call_t *call, const sk_part_t *part)
{
    sk_publish_job_t *job = (sk_publish_job_t *) call->job;

    assert(job->base.kind == SK_JOB_PUBLISH);
    sk_message_append_part(&job->base.payload, part);
    job->route = sk_part_get_route(part);
    /* The request keeps its body in memory for as long as it waits. */
    call->publish_bytes =
        job->base.payload.capacity + (call->request != nullptr ? call->request->body.len : 0);
    total_publish_bytes += call->publish_bytes;

    if (sk_call_is_queue_down(call)) {
        sk_call_reject(call, SK_UNAVAILABLE);
    } else if (job->base.payload.failed || total_publish_bytes > PUBLISH_BYTES_MAX) {
        sk_call_reject(call, SK_BUSY);
    } else {
        sk_call_submit(call);
    }
}

static void
flush_jobs(ngx_event_t *event)
{
    for (sk_executor_e target = 0; target < SK_EXECUTOR_COUNT; target++) {
        sk_thread_pool_submit(&pool, target, &unflushed_jobs[target]);
    }
    enforce_deadlines(&deadline_timer);
}

static void
handle_completed_jobs(ngx_event_t *event)
{
    sk_job_queue_t jobs = sk_thread_pool_collect_completed(&pool);

    while (jobs.count > 0) {
        sk_job_t *job = sk_job_queue_pop(&jobs);

        if (job->kind == SK_JOB_PURCHASE && ((sk_purchase_job_t *) job)->batch_size > 0) {
            sk_counts_add_batch(&sk_slot->counts, ((sk_purchase_job_t *) job)->batch_size);
        }
        /*
         * A rebuild relies on no 202 being sent after the deadline. nginx's cached time may be
         * stale, so the clock is read for each job.
         */
        bool is_late = job->outcome == SK_ACCEPTED && sk_get_monotonic_ms() > job->deadline_ms;
        sk_call_complete((sk_call_t *) job - 1, is_late ? SK_UNAVAILABLE : job->outcome);
    }
    /* Disarms the deadline timer if no call remains, so that it does not delay an exit. */
    schedule_flush();
}

bool
sk_call_is_queue_down(const sk_call_t *call)
{
    return pool.executors[sk_job_get_amqp_executor(call->job)].health == SK_HEALTH_DOWN;
}

void
sk_backend_report_health(void)
{
    static bool was_down[SK_EXECUTOR_COUNT];
    bool is_broker_up = true;

    for (size_t queue = 0; queue < SK_QUEUE_COUNT; queue++) {
        is_broker_up &= pool.executors[SK_EXECUTOR_AMQP + queue].health == SK_HEALTH_UP;
    }
    sk_slot->is_broker_up = is_broker_up;
    for (size_t i = 0; i < SK_EXECUTOR_COUNT; i++) {
        const char *activity = executor_types[i]->activity;
        bool is_down = pool.executors[i].health == SK_HEALTH_DOWN;
        char error[SK_ERROR_SIZE];

        if (is_down && !was_down[i]) {
            sk_executor_copy_error(&pool.executors[i], error);
            ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0, "seckill: %s fails: %s", activity, error);
        } else if (!is_down && was_down[i]) {
            ngx_log_error(NGX_LOG_WARN, ngx_cycle->log, 0, "seckill: %s works again", activity);
        }
        was_down[i] = is_down;
    }
}

ngx_int_t
sk_backend_start(ngx_cycle_t *cycle, const sk_main_conf_t *conf)
{
    ngx_queue_init(&deadline_queue);
    sk_event_init(&deadline_timer, enforce_deadlines);
    sk_event_init(&flush_event, flush_jobs);

    int error = sk_thread_pool_start(&pool, executor_types, conf->redis, conf->amqp);
    if (error != 0) {
        ngx_log_error(NGX_LOG_EMERG, cycle->log, error, "seckill: cannot start the thread pool");
        return NGX_ERROR;
    }
    /* Not ngx_notify, whose single handler belongs to nginx's own thread pools. */
    return ngx_add_channel_event(cycle, pool.completion_fd, NGX_READ_EVENT, handle_completed_jobs);
}

void
sk_backend_stop(void)
{
    /* A normal exit would free the configuration and OpenSSL while a thread still uses them. */
    if (!sk_thread_pool_stop(&pool)) {
        ngx_log_error(NGX_LOG_WARN, ngx_cycle->log, 0, "seckill: exiting with a thread blocked");
        _exit(0);
    }
}
