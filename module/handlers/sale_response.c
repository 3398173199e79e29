/* Responses that several handlers share. Only the shop's servers see an order's buyer. */
#include "module/handlers/sale_response.h"

#include "core/providers/stripe_amount.h"
#include "module/backend/redis/position.h"
#include "module/http/response.h"
#include "module/sale_cache/sale_request.h"

void
sk_response_send_sale_refusal(sk_request_t *request, const sk_sale_t *sale, sk_outcome_e outcome)
{
    int64_t until_start_ms = sk_sale_get_start_ms(sale, request->has_early_access) -
                             sk_request_get_redis_time_ms(request);
    sk_response_send_retry_after(request, outcome, outcome == SK_NOT_STARTED ? until_start_ms : 0);
}

static void
write_shop_members(sk_json_t *json, const sk_order_t *order, const sk_sale_t *sale)
{
    int64_t stripe_amount = sk_stripe_amount_from_minor_units(order->amount, sale->currency);

    sk_json_write_string(json, "buyer", order->buyer);
    if (stripe_amount == SK_AMOUNT_UNKNOWN) {
        sk_json_write_string(json, "stripe_amount", nullptr);
    } else {
        sk_json_write_number(json, "stripe_amount", stripe_amount);
    }
}

/* Only the buyer's routes read the buyer's other orders. */
static void
write_buyer_totals(sk_json_t *json, const sk_order_t *order)
{
    const sk_paid_summary_t *paid = &order->buyer_paid;
    bool is_open = sk_order_is_live(order) && order->state != SK_ORDER_PAID;
    char id[SK_ID_TEXT_LEN + 1];

    if (paid->units > 0) {
        sk_id_format(&paid->latest, id);
    }
    sk_json_write_number(json, "units_used", paid->units + (is_open ? order->quantity : 0));
    sk_json_write_string(json, "latest_paid_id", paid->units > 0 ? id : nullptr);
}

/* A `position` of zero is written as null. */
static void
send_order(sk_request_t *request, sk_outcome_e outcome, const sk_order_t *order,
           const sk_sale_t *sale, int64_t position)
{
    char storage[1024];
    sk_buf_t body = SK_BUF_ON(storage);

    if (sk_outcomes[outcome].problem.data != nullptr) {
        sk_response_send_sale_refusal(request, sale, outcome);
        return;
    }
    sk_json_t json = sk_json_create_writer(&body);
    sk_json_begin_object(&json, nullptr);
    sk_order_write_members(&json, order, sale, sk_request_get_redis_time_ms(request));
    if (position > 0) {
        sk_json_write_number(&json, "position", position);
    } else {
        sk_json_write_string(&json, "position", nullptr);
    }
    if (request->conf->role == SK_ROLE_ORDERS) {
        write_shop_members(&json, order, sale);
    } else {
        write_buyer_totals(&json, order);
    }
    sk_json_end_object(&json);
    sk_response_send_buffer(request, outcome, SK_JSON_TYPE, &body);
}

void
sk_response_send_order(sk_request_t *request, sk_outcome_e outcome, const sk_order_t *order,
                       const sk_sale_t *sale)
{
    send_order(request, outcome, order, sale, 0);
}

static void
handle_position_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    const sk_position_job_t *job = (const sk_position_job_t *) call->job;

    if (outcome == SK_OK) {
        send_order(request, job->response_outcome, &job->order, call->job->sale, job->position);
    } else {
        sk_response_send_problem(request, outcome, nullptr);
    }
}

void
sk_response_send_order_with_position(sk_request_t *request, sk_outcome_e outcome,
                                     const sk_order_t *order, sk_cached_sale_t *cached_sale)
{
    if (sk_outcomes[outcome].problem.data != nullptr ||
        !sk_order_has_position(order, &cached_sale->sale)) {
        sk_response_send_order(request, outcome, order, &cached_sale->sale);
        return;
    }
    sk_call_t *call =
        sk_call_create_for_sale(request, cached_sale, SK_JOB_POSITION, handle_position_result);
    if (call != nullptr) {
        sk_position_job_t *job = (sk_position_job_t *) call->job;
        job->order = *order;
        job->response_outcome = outcome;
        sk_call_submit(call);
    }
}
