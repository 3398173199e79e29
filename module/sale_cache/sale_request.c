/* Connects requests and their calls to the sale cache. */
#include "module/sale_cache/sale_request.h"

#include "module/http/response.h"
#include "module/http/suspend.h"

constexpr int REFRESH_POLL_INTERVAL_MS = 20;
constexpr int REFRESH_TIMEOUT_MS = 1000;

int64_t
sk_request_get_redis_time_ms(const sk_request_t *request)
{
    return (request->clock_ns + sk_sale_cache.header.clock_offset_ns) / 1000000;
}

bool
sk_request_await_cache_refresh(sk_request_t *request)
{
    int64_t started_at_ms = request->started_at_ns / 1000000;

    if (sk_sale_cache_is_fresh(started_at_ms)) {
        return false;
    }
    if (sk_request_get_monotonic_ms(request) - started_at_ms < REFRESH_TIMEOUT_MS) {
        sk_request_suspend_with_timer(request, REFRESH_POLL_INTERVAL_MS, request->serve);
    } else {
        sk_response_send_problem(request, SK_UNAVAILABLE, nullptr);
    }
    return true;
}

void
sk_call_set_sale(sk_call_t *call, sk_cached_sale_t *cached_sale)
{
    cached_sale->reference_count++;
    call->cached_sale = cached_sale;
    call->release_sale = sk_cached_sale_release;
    call->job->sale = &cached_sale->sale;
}

sk_call_t *
sk_call_create_for_sale(sk_request_t *request, sk_cached_sale_t *cached_sale, sk_job_kind_e kind,
                        sk_call_callback_pt callback)
{
    sk_call_t *call = sk_call_create_for_request(request, kind, callback);

    if (call != nullptr) {
        sk_call_set_sale(call, cached_sale);
    }
    return call;
}

void
sk_request_look_up_order(sk_request_t *request, sk_cached_sale_t *cached_sale,
                         sk_call_callback_pt callback)
{
    sk_call_t *call = sk_call_create_for_sale(request, cached_sale, SK_JOB_ORDER_LOOKUP, callback);

    if (call != nullptr) {
        sk_call_submit(call);
    }
}
