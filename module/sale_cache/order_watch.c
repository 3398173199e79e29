/*
 * A watch holds this process's long polls for one epoch of one sale. When the sale cache shows that
 * the change log has advanced, one change scan finds the polls to resume.
 *
 * No change is missed: a poll stays suspended only while scans have covered every change log number
 * since its lookup. After a gap, a failed scan or a rebuild, it is resumed and repeats the lookup.
 */
#include "module/sale_cache/order_watch.h"

#include "core/protocol/changed_buyers.h"
#include "module/backend/redis/change_scan.h"
#include "module/http/response.h"
#include "module/http/suspend.h"
#include "module/sale_cache/sale_request.h"

typedef struct {
    ngx_queue_t queue_node;
    uint32_t sale_number;
    uint32_t epoch;
    char sale_name[SK_NAME_MAX + 1];
    ngx_queue_t polls;
    int64_t applied;  /* at most the `poll.applied` of every request in `polls` */
    bool is_scanning; /* a call refers to this watch */
} watch_t;

static ngx_queue_t watches;

void
sk_order_watches_start(void)
{
    ngx_queue_init(&watches);
}

/* Returns null if allocation fails. */
static watch_t *
ensure_watch(const sk_sale_t *sale)
{
    for (ngx_queue_t *node = ngx_queue_head(&watches); node != &watches; node = node->next) {
        watch_t *watch = ngx_queue_data(node, watch_t, queue_node);
        if (watch->sale_number == sale->number && watch->epoch == sale->epoch) {
            return watch;
        }
    }
    watch_t *watch = malloc(sizeof(*watch));
    if (watch != nullptr) {
        *watch = (watch_t){.sale_number = sale->number, .epoch = sale->epoch, .applied = INT64_MAX};
        ngx_memcpy(watch->sale_name, sale->name, sizeof(watch->sale_name));
        ngx_queue_init(&watch->polls);
        ngx_queue_insert_tail(&watches, &watch->queue_node);
    }
    return watch;
}

bool
sk_order_watch_suspend(sk_request_t *request, const sk_sale_t *sale, int64_t applied,
                       int64_t timeout_ms)
{
    watch_t *watch = ensure_watch(sale);

    if (watch == nullptr) {
        sk_response_send_problem(request, SK_BUSY, nullptr);
        return false;
    }
    request->poll.buyer_fingerprint = sk_buyer_get_fingerprint(request->buyer);
    request->poll.applied = applied;
    watch->applied = ngx_min(watch->applied, applied);
    return sk_request_suspend_with_timer(request, timeout_ms, request->serve) &&
           sk_request_suspend_in_queue(request, &watch->polls);
}

/* Whether `scan` proves that the request's order has not changed since its lookup. */
static bool
is_order_unchanged(const sk_request_t *request, const sk_change_scan_job_t *scan)
{
    return request->poll.applied >= scan->last ||
           (request->poll.applied >= scan->after &&
            !sk_change_scan_has_buyer(scan, request->poll.buyer_fingerprint));
}

/* Resumes the polls whose order may have changed, which is all of them if `scan` is null. */
static void
resume_polls(watch_t *watch, const sk_change_scan_job_t *scan)
{
    ngx_queue_t unchecked;

    watch->applied = INT64_MAX;
    if (ngx_queue_empty(&watch->polls)) {
        return;
    }
    /* Responding to one request can terminate another, such as a stream of the same connection. */
    ngx_queue_init(&unchecked);
    ngx_queue_add(&unchecked, &watch->polls);
    ngx_queue_init(&watch->polls);
    while (!ngx_queue_empty(&unchecked)) {
        ngx_queue_t *node = ngx_queue_head(&unchecked);
        sk_request_t *request = sk_request_from_queue_node(node);

        if (scan == nullptr || !is_order_unchanged(request, scan)) {
            sk_request_resume(request, request->serve);
            continue;
        }
        request->poll.applied = ngx_max(request->poll.applied, scan->last);
        watch->applied = ngx_min(watch->applied, request->poll.applied);
        ngx_queue_remove(node);
        ngx_queue_insert_tail(&watch->polls, node);
    }
}

static void
handle_scan_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    watch_t *watch = call->callback_data;

    watch->is_scanning = false;
    resume_polls(watch, outcome == SK_OK ? (const sk_change_scan_job_t *) call->job : nullptr);
}

/* If no call can be created, the next tick tries again. */
static void
start_scan(watch_t *watch, sk_cached_sale_t *cached_sale)
{
    sk_call_t *call = sk_call_create(SK_JOB_CHANGE_SCAN, handle_scan_result);

    if (call != nullptr) {
        sk_call_set_sale(call, cached_sale);
        call->callback_data = watch;
        ((sk_change_scan_job_t *) call->job)->after = watch->applied;
        watch->is_scanning = true;
        sk_call_submit(call);
    }
}

static void
check_watch(watch_t *watch, int64_t now_ms)
{
    sk_cached_sale_t *cached_sale;

    if (ngx_exiting ||
        sk_sale_cache_find_by_name(sk_text_from_string(watch->sale_name), now_ms, &cached_sale) !=
            SK_OK ||
        cached_sale->sale.number != watch->sale_number || cached_sale->sale.epoch != watch->epoch) {
        resume_polls(watch, nullptr);
    } else if (!watch->is_scanning && !ngx_queue_empty(&watch->polls) &&
               cached_sale->applied > watch->applied) {
        start_scan(watch, cached_sale);
    }
}

void
sk_order_watches_handle_tick(int64_t now_ms)
{
    for (ngx_queue_t *node = ngx_queue_head(&watches); node != &watches;) {
        watch_t *watch = ngx_queue_data(node, watch_t, queue_node);

        check_watch(watch, now_ms);
        node = node->next;
        if (!watch->is_scanning && ngx_queue_empty(&watch->polls)) {
            ngx_queue_remove(&watch->queue_node);
            free(watch);
        }
    }
}
