/* Looks up the buyer's order, and suspends a long poll until that order may have changed. */
#include "module/handlers/poll.h"

#include "module/backend/redis/order_lookup.h"
#include "core/base/hash.h"
#include "core/base/text.h"
#include "module/handlers/sale_response.h"
#include "module/http/response.h"
#include "module/sale_cache/order_watch.h"
#include "module/sale_cache/sale_request.h"

constexpr int WAIT_DEFAULT_S = 25;
constexpr int WAIT_MAX_S = 60;

static void
detect_client_abort(ngx_http_request_t *r)
{
    r->read_event_handler = ngx_http_test_reading;
    if (r->connection->read->ready || r->connection->error) {
        ngx_post_event(r->connection->read, &ngx_posted_events);
    }
}

/* A nonzero hash of the order's JSON without the members that change by themselves. */
static uint64_t
hash_order(const sk_order_t *order, const sk_sale_t *sale)
{
    char storage[1024];
    sk_buf_t members = SK_BUF_ON(storage);
    sk_json_t json = sk_json_create_writer(&members);

    sk_order_write_members(&json, order, sale, 0);
    uint64_t hash = sk_hash_text(0, sk_buf_get_text(&members));
    sk_buf_free(&members);
    return hash | 1;
}

/* The first call for a request records the order, and later calls compare with it. */
static bool
has_order_changed(sk_request_t *request, const sk_order_t *order, const sk_sale_t *sale)
{
    uint64_t previous_hash = request->poll.order_hash;

    if (order->state != request->poll.state) {
        return true;
    }
    request->poll.order_hash = hash_order(order, sale);
    return previous_hash != 0 && previous_hash != request->poll.order_hash;
}

static void
handle_lookup_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    const sk_order_lookup_job_t *job = (const sk_order_lookup_job_t *) call->job;
    const sk_sale_t *sale = call->job->sale;
    int64_t remaining_ms = request->poll.until_ms - sk_request_get_monotonic_ms(request);

    if (outcome != SK_OK || remaining_ms <= 0 || ngx_exiting ||
        has_order_changed(request, &job->order, sale)) {
        sk_response_send_order_with_position(request, outcome, &job->order, call->cached_sale);
    } else if (sk_order_watch_suspend(request, sale, job->applied, remaining_ms)) {
        detect_client_abort(request->r);
    }
}

static const char *
parse_query(sk_request_t *request)
{
    sk_text_t state = sk_request_get_query_parameter(request, "while");
    sk_text_t wait = sk_request_get_query_parameter(request, "wait");
    uint64_t wait_s = WAIT_DEFAULT_S;

    if (wait.data != nullptr && !sk_text_parse_number(wait, UINT32_MAX, &wait_s)) {
        return "query parameter \"wait\" must be a whole number of seconds";
    }
    if (state.data == nullptr) {
        return wait.data == nullptr
                   ? nullptr
                   : "query parameter \"wait\" requires \"while\", as in ?while=unpaid&wait=25";
    }
    if (!sk_order_state_parse(state, &request->poll.state)) {
        return "query parameter \"while\" must be the state of an order, such as pending or unpaid";
    }
    request->poll.until_ms =
        request->started_at_ns / 1000000 + (int64_t) ngx_min(wait_s, WAIT_MAX_S) * 1000;
    return nullptr;
}

void
sk_handle_poll(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    const char *error = parse_query(request);

    if (error != nullptr) {
        sk_response_send_problem(request, SK_BAD_REQUEST, error);
        return;
    }
    sk_request_look_up_order(request, cached_sale, handle_lookup_result);
}
