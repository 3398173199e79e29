/* Looks the order up, then publishes its cancellation. */
#include "module/handlers/cancel.h"

#include "module/backend/redis/order_lookup.h"
#include "module/handlers/sale_response.h"
#include "module/http/response.h"
#include "module/sale_cache/sale_request.h"

static bool
parse_order_id(const sk_request_t *request, sk_id_t *id)
{
    return sk_id_parse(sk_request_get_query_parameter(request, "id"), id);
}

static void
handle_publish_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    sk_response_send_order(request, outcome, call->callback_data, call->job->sale);
}

static void
handle_lookup_result(sk_request_t *request, sk_call_t *lookup, sk_outcome_e outcome)
{
    const sk_order_t *order = &((const sk_order_lookup_job_t *) lookup->job)->order;
    sk_part_t part = {.kind = SK_PART_CANCEL, .cancel = {.by_operator = false}};

    if (outcome == SK_OK && !(parse_order_id(request, &part.cancel.order) &&
                              sk_id_equals(&part.cancel.order, &order->id))) {
        outcome = SK_NO_ORDER;
    }
    if (outcome == SK_OK && order->state != SK_ORDER_UNPAID && order->state != SK_ORDER_WAITING) {
        outcome = SK_NOT_CANCELLABLE;
    }
    if (outcome != SK_OK) {
        sk_response_send_problem(request, outcome, nullptr);
        return;
    }
    if (order->state == SK_ORDER_WAITING && order->withdrawal_count >= SK_WITHDRAWALS_MAX) {
        static_assert(SK_WITHDRAWALS_MAX == 10, "the message below states the limit");
        sk_response_send_problem(request, SK_NOT_CANCELLABLE,
                                 "a buyer can withdraw from a sale at most 10 times");
        return;
    }
    /* The lookup is freed on return, and the response needs the order. */
    sk_order_t *copy = ngx_palloc(request->r->pool, sizeof(*copy));
    if (copy == nullptr) {
        sk_response_send_problem(request, SK_BUSY, nullptr);
        return;
    }
    *copy = *order;
    sk_call_t *call = sk_call_create_for_sale(request, lookup->cached_sale, SK_JOB_PUBLISH,
                                              handle_publish_result);
    if (call != nullptr) {
        call->callback_data = copy;
        sk_call_publish(call, &part);
    }
}

void
sk_handle_cancel(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    /* A DELETE that was delayed must not cancel the buyer's next order. */
    if (sk_request_get_query_parameter(request, "id").len == 0) {
        sk_response_send_problem(
            request, SK_BAD_REQUEST,
            "query parameter \"id\" is required: the order to cancel, as ?id=");
        return;
    }
    sk_request_look_up_order(request, cached_sale, handle_lookup_result);
}
