/*
 * Each process keeps its own part of the queue, and publishes its counts and its oldest ticket in
 * its slot. No lock is needed, and a dead process leaks nothing.
 */
#include "module/admission/concurrency_limit.h"

#include "clients/net/clock.h"
#include "module/config/parse.h"
#include "module/http/suspend.h"
#include "module/shared/zone.h"

/* No process can wake another, so one with queued calls polls at this interval. */
constexpr int POLL_INTERVAL_MS = 1;
/* The queue of a process without a heartbeat for this long is ignored. */
constexpr int QUEUE_HEARTBEAT_TIMEOUT_MS = 250;

static const sk_main_conf_t *settings;
static ngx_queue_t queue;
static int64_t queue_length;
static int64_t arrival_count; /* calls appended since the last admission */
static int64_t in_flight;
static ngx_event_t poll_timer;
static ngx_event_t admission_event;

/* Admission runs once, at the end of the event loop iteration. */
static void
schedule_admission(void)
{
    ngx_post_event(&admission_event, &ngx_posted_events);
}

static void
release_slot(void)
{
    in_flight--;
    schedule_admission();
}

static sk_call_t *
get_call(ngx_queue_t *queue_node)
{
    return ngx_queue_data(queue_node, sk_call_t, queue_node);
}

static sk_call_t *
dequeue_call(ngx_queue_t *queue_node)
{
    ngx_queue_remove(queue_node);
    queue_node->next = nullptr;
    queue_length--;
    return get_call(queue_node);
}

sk_window_usage_t
sk_window_get_usage(int64_t now_ms)
{
    sk_window_usage_t usage = {.oldest_ticket = INT64_MAX};

    for (size_t i = 0, count = sk_zone->slot_count; i < count; i++) {
        const sk_slot_t *slot = &sk_zone->slots[i];
        int64_t waiting = slot->waiting;

        if (sk_slot_is_active_within(slot, now_ms, SK_DEADLINE_MS)) {
            usage.in_flight += slot->in_flight;
        }
        if (waiting > 0 && sk_slot_is_active_within(slot, now_ms, QUEUE_HEARTBEAT_TIMEOUT_MS)) {
            usage.waiting += waiting;
            if (slot != sk_slot) {
                usage.oldest_ticket = ngx_min(usage.oldest_ticket, slot->oldest_ticket);
            }
        }
    }
    return usage;
}

/* Tickets are numbered without gaps, which bounds how many others stand ahead of one. */
static int64_t
count_admissible_calls(sk_window_usage_t usage)
{
    int64_t free_slot_count = settings->window_size - usage.in_flight;
    int64_t count = 0;

    for (ngx_queue_t *queue_node = ngx_queue_head(&queue); queue_node != ngx_queue_sentinel(&queue);
         queue_node = ngx_queue_next(queue_node)) {
        int64_t ahead_in_other_processes =
            ngx_max(get_call(queue_node)->ticket - usage.oldest_ticket, 0);
        if (count + ahead_in_other_processes >= free_slot_count) {
            break;
        }
        count++;
    }
    return count;
}

/*
 * Publishes `in_flight` before summing all processes. Concurrent callers may under-admit, but never
 * exceed `window_size`.
 */
static void
submit_admissible_calls(int64_t now_ms)
{
    int64_t count = count_admissible_calls(sk_window_get_usage(now_ms));

    if (count > 0) {
        sk_slot->in_flight = in_flight + count;
        int64_t excess = sk_window_get_usage(now_ms).in_flight - settings->window_size;
        count -= ngx_min(ngx_max(excess, 0), count);
        in_flight += count;
        sk_slot->in_flight = in_flight;
    }
    while (count-- > 0) {
        sk_call_t *call = dequeue_call(ngx_queue_head(&queue));
        call->release_window_slot = release_slot;
        if (sk_call_is_queue_down(call)) {
            sk_call_complete(call, SK_UNAVAILABLE);
        } else {
            sk_call_submit(call);
        }
    }
}

static void
publish_queue_state(void)
{
    if (queue_length > 0) {
        sk_slot->oldest_ticket = get_call(ngx_queue_head(&queue))->ticket;
    }
    sk_slot->waiting = queue_length;
}

/* Rejects only new calls: one that was already queued keeps its position. */
static void
reject_overflow(int64_t now_ms, int64_t new_call_count)
{
    publish_queue_state();
    int64_t excess = sk_window_get_usage(now_ms).waiting - settings->window_queue;

    excess = ngx_min(excess, ngx_min(new_call_count, queue_length));
    while (excess-- > 0) {
        sk_call_complete(dequeue_call(ngx_queue_last(&queue)), SK_BUSY);
    }
}

static void
admit_calls(ngx_event_t *event)
{
    int64_t now_ms = sk_get_monotonic_ms();
    int64_t new_call_count = arrival_count;

    arrival_count = 0;
    sk_slot->heartbeat_at_ms = now_ms;
    sk_slot->in_flight = in_flight;
    while (queue_length > 0 && get_call(ngx_queue_head(&queue))->queue_deadline_ms < now_ms) {
        sk_call_complete(dequeue_call(ngx_queue_head(&queue)), SK_BUSY);
    }
    if (queue_length > 0) {
        submit_admissible_calls(now_ms);
    }
    if (queue_length > 0) {
        reject_overflow(now_ms, new_call_count);
    }
    publish_queue_state();
    if (queue_length > 0 && !poll_timer.timer_set) {
        ngx_add_timer(&poll_timer, POLL_INTERVAL_MS);
    }
}

void
sk_window_enter(sk_call_t *call)
{
    call->ticket = sk_zone->next_ticket++;
    call->queue_deadline_ms =
        sk_request_get_monotonic_ms(call->request) + settings->window_timeout_ms;
    ngx_queue_insert_tail(&queue, &call->queue_node);
    queue_length++;
    arrival_count++;
    sk_log_debug(call->request, "queued for the window, ticket %L", call->ticket);
    schedule_admission();
}

void
sk_window_start(const sk_main_conf_t *conf)
{
    settings = conf;
    ngx_queue_init(&queue);
    sk_event_init(&poll_timer, admit_calls);
    sk_event_init(&admission_event, admit_calls);
}

char *
sk_parse_window_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sk_main_conf_t *main_conf = conf;
    ngx_str_t *args = cf->args->elts;
    ngx_str_t value;

    if (main_conf->window_size != NGX_CONF_UNSET) {
        return "is duplicate";
    }
    main_conf->window_size = ngx_atoi(args[1].data, args[1].len);
    if (main_conf->window_size < 1) {
        return sk_conf_report_invalid(cf, &args[1], "the size is a whole number from 1");
    }
    for (ngx_uint_t i = 2; i < cf->args->nelts; i++) {
        bool is_valid = false;
        if (sk_conf_match_parameter(args[i], "queue=", &value)) {
            main_conf->window_queue = ngx_atoi(value.data, value.len);
            is_valid = main_conf->window_queue >= 0;
        } else if (sk_conf_match_parameter(args[i], "timeout=", &value)) {
            main_conf->window_timeout_ms = ngx_parse_time(&value, 0);
            is_valid = main_conf->window_timeout_ms > 0;
        }
        if (!is_valid) {
            return sk_conf_report_invalid(cf, &args[i], "expected queue=NUMBER or timeout=TIME");
        }
    }
    return NGX_CONF_OK;
}
