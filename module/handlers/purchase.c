/* Runs the checks that need no I/O, then submits a purchase job through the concurrency limit. */
#include "module/handlers/purchase.h"

#include "module/admission/concurrency_limit.h"
#include "module/admission/eligibility.h"
#include "module/admission/gate.h"
#include "module/backend/purchase_job.h"
#include "core/auth/gate_token.h"
#include "core/model/purchase.h"
#include "module/http/suspend.h"
#include "module/handlers/sale_response.h"
#include "module/http/response.h"
#include "module/sale_cache/sale_request.h"

/* Long enough for the buyer's concurrent request to get from its precheck to its reservation. */
constexpr int RETRY_DELAY_MS = 5;

/* An out-of-stock refusal waits for its batch's confirm, and stock may return meanwhile. */
static bool
is_refusal_outdated(const sk_request_t *request, const sk_purchase_job_t *job)
{
    int64_t now_ms = sk_request_get_monotonic_ms(request);
    sk_cached_sale_t *cached_sale;

    if (job->out_of_stock_at_ms == 0 || now_ms - job->out_of_stock_at_ms <= SK_CACHE_FRESH_MS) {
        return false;
    }
    return sk_sale_cache_find_by_name(request->path_parameter, now_ms, &cached_sale) != SK_OK ||
           cached_sale->sale.item_count < job->base.sale->item_count ||
           sk_check_stock(&cached_sale->sale, &cached_sale->counters, &job->order) == SK_OK;
}

static void
send_stock_problem(sk_request_t *request, const sk_purchase_job_t *job)
{
    char storage[256];
    sk_buf_t body = SK_BUF_ON(storage);

    sk_outcome_add_stock_problem(&body, job->base.sale->items[job->short_item].name);
    sk_response_send_buffer(request, SK_NOT_ENOUGH_STOCK, SK_PROBLEM_TYPE, &body);
}

static void
handle_purchase_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    const sk_purchase_job_t *job = (const sk_purchase_job_t *) call->job;
    int64_t elapsed_ms = (request->clock_ns - request->started_at_ns) / 1000000;

    if (outcome == SK_BUSY && job->needs_retry && elapsed_ms < SK_DEADLINE_MS) {
        sk_request_suspend_with_timer(request, RETRY_DELAY_MS, request->serve);
    } else if (outcome != SK_UNAVAILABLE && is_refusal_outdated(request, job)) {
        sk_response_send_problem(request, SK_BUSY, nullptr);
    } else if (outcome == SK_ACCEPTED && sk_sale_is_ranked(call->job->sale)) {
        sk_response_send_order(request, SK_ENTERED, &job->order, call->job->sale);
    } else if (outcome == SK_NOT_ENOUGH_STOCK) {
        sk_gate_release_if_refused(call, outcome);
        send_stock_problem(request, job);
    } else {
        sk_gate_release_if_refused(call, outcome);
        sk_response_send_order_with_position(request, outcome, &job->order, call->cached_sale);
    }
}

static sk_outcome_e
check_token(const sk_request_t *request, const sk_sale_t *sale, const sk_purchase_t *purchase)
{
    const sk_main_conf_t *conf = ngx_http_get_module_main_conf(request->r, ngx_http_seckill_module);

    if (!sk_sale_is_gated(sale)) {
        return SK_OK;
    }
    return sk_gate_token_verify(conf->gate_keys, sale, request->buyer,
                                (sk_text_t){purchase->token, purchase->token_len},
                                sk_request_get_redis_time_ms(request));
}

static void
start_call(sk_request_t *request, sk_cached_sale_t *cached_sale, const sk_purchase_t *purchase,
           sk_outcome_e token)
{
    sk_call_t *call =
        sk_call_create_for_sale(request, cached_sale, SK_JOB_PURCHASE, handle_purchase_result);
    if (call == nullptr) {
        return;
    }
    sk_purchase_job_t *job = (sk_purchase_job_t *) call->job;
    sk_order_t *order = &job->order;
    order->created_at_ms = sk_request_get_redis_time_ms(request);
    ngx_memcpy(order->buyer, request->buyer, sizeof(order->buyer));
    for (uint32_t i = 0; i < purchase->line_count; i++) {
        sk_order_add_line(order, purchase->lines[i]);
    }
    job->after = purchase->after;
    job->admission.has_early_access = request->has_early_access;
    job->admission.outcome =
        token != SK_OK ? token : sk_purchase_check_amount(purchase, order->amount);

    /* An ineligible purchase is still prechecked, since it may be a repeat. */
    job->is_eligible = sk_purchase_precheck(&cached_sale->sale, &cached_sale->counters, nullptr,
                                            job->admission, order) == SK_OK;
    if (!job->is_eligible) {
        sk_call_submit(call);
    } else if (sk_call_is_queue_down(call)) {
        sk_call_reject(call, SK_UNAVAILABLE);
    } else {
        sk_window_enter(call);
    }
}

/*
 * Whether SK_NOT_STARTED needs no check for a repeat. That is so while no buyer has an order, and
 * while only buyers with early access can have one.
 */
static bool
is_too_early(const sk_request_t *request, const sk_cached_sale_t *cached_sale)
{
    const sk_sale_t *sale = &cached_sale->sale;
    const sk_counters_t *counters = &cached_sale->counters;

    if (sk_check_sale_state(sale, counters, sk_request_get_redis_time_ms(request),
                            request->has_early_access) != SK_NOT_STARTED) {
        return false;
    }
    return (sale->early_access[0] != '\0' && !request->has_early_access) ||
           (sk_sale_sum_left(sale, counters) == sk_sale_sum_stock(sale) &&
            sk_sale_sum_waiting(sale, counters) == 0);
}

void
sk_handle_purchase(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    const sk_sale_t *sale = &cached_sale->sale;
    sk_purchase_t purchase;
    const char *error = sk_purchase_parse(request->body, sale, &purchase);

    if (error != nullptr) {
        sk_response_send_problem(request, SK_BAD_REQUEST, error);
        return;
    }
    if (!sk_eligibility_admit_request(request, sale)) {
        return;
    }
    if (is_too_early(request, cached_sale)) {
        sk_response_send_sale_refusal(request, sale, SK_NOT_STARTED);
        return;
    }
    sk_outcome_e token = check_token(request, sale, &purchase);
    if (token == SK_BAD_TOKEN) {
        sk_response_send_problem(request, token,
                                 purchase.token_len == 0 ? "this sale is gated: get a token first"
                                                         : nullptr);
        return;
    }
    start_call(request, cached_sale, &purchase, token);
}
