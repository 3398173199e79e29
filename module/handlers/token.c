/* Issues gate tokens. A full gate or a sale without stock is refused from the sale cache. */
#include "module/handlers/token.h"

#include "module/admission/eligibility.h"
#include "module/backend/redis/gate_slots.h"
#include "module/config/parse.h"
#include "core/auth/gate_token.h"
#include "core/model/purchase.h"
#include "module/handlers/sale_response.h"
#include "module/http/response.h"
#include "module/sale_cache/sale_request.h"

static void
send_token(sk_request_t *request, const sk_sale_t *sale, int64_t expires_at_ms)
{
    const sk_main_conf_t *conf = ngx_http_get_module_main_conf(request->r, ngx_http_seckill_module);
    char token_storage[128];
    char body_storage[256];
    sk_buf_t token = SK_BUF_ON(token_storage);
    sk_buf_t body = SK_BUF_ON(body_storage);

    sk_gate_token_issue(conf->gate_keys, sale, request->buyer, expires_at_ms, &token);
    body.failed = token.failed;
    sk_json_t json = sk_json_create_writer(&body);
    sk_json_begin_object(&json, nullptr);
    sk_json_write_text(&json, "token", sk_buf_get_text(&token));
    sk_json_write_time(&json, "expires_at", expires_at_ms);
    sk_json_end_object(&json);
    sk_response_send_buffer(request, SK_OK, SK_JSON_TYPE, &body);
}

static void
handle_gate_slot_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    if (outcome == SK_OK) {
        send_token(request, call->job->sale, ((sk_gate_slot_job_t *) call->job)->expires_at_ms);
    } else {
        sk_response_send_problem(request, outcome, nullptr);
    }
}

static sk_outcome_e
get_refusal(const sk_request_t *request, const sk_cached_sale_t *cached_sale)
{
    const sk_sale_t *sale = &cached_sale->sale;
    sk_outcome_e refusal =
        sk_check_sale_state(sale, &cached_sale->counters, sk_request_get_redis_time_ms(request),
                            request->has_early_access);
    bool is_gate_full =
        sk_sale_is_gated(sale) && cached_sale->used_gate_slots >= sk_sale_count_gate_slots(sale);

    return refusal == SK_OK && is_gate_full ? SK_GATE_FULL : refusal;
}

/* `not_started` is left out: it is when a buyer should learn that their login has expired. */
sk_outcome_e
sk_token_get_common_refusal(const sk_request_t *request, const sk_cached_sale_t *cached_sale)
{
    sk_outcome_e refusal = get_refusal(request, cached_sale);

    return refusal != SK_NOT_STARTED && cached_sale->sale.eligible[0] == '\0' &&
                   sk_sale_cache_is_fresh(sk_request_get_monotonic_ms(request))
               ? refusal
               : SK_OK;
}

void
sk_handle_token(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    const sk_sale_t *sale = &cached_sale->sale;
    int64_t now_ms = sk_request_get_redis_time_ms(request);

    if (!sk_eligibility_admit_request(request, sale)) {
        return;
    }
    sk_outcome_e refusal = get_refusal(request, cached_sale);
    if ((refusal == SK_ALL_HELD || refusal == SK_SOLD_OUT) &&
        sk_request_await_cache_refresh(request)) {
        return;
    }
    if (refusal != SK_OK) {
        sk_response_send_sale_refusal(request, sale, refusal);
    } else if (!sk_sale_is_gated(sale)) {
        send_token(request, sale, now_ms + sale->token_ttl_ms);
    } else {
        sk_call_t *call = sk_call_create_for_sale(request, cached_sale, SK_JOB_GATE_SLOT,
                                                  handle_gate_slot_result);
        if (call != nullptr) {
            ((sk_gate_slot_job_t *) call->job)->requested_at_ms = now_ms;
            sk_call_submit(call);
        }
    }
}

char *
sk_parse_gate_key_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    sk_main_conf_t *main_conf = conf;
    ngx_str_t *args = cf->args->elts;

    if (main_conf->gate_keys != nullptr) {
        return "is duplicate";
    }
    main_conf->gate_keys = sk_conf_create_keyring(cf);
    for (ngx_uint_t i = 1; i < cf->args->nelts; i++) {
        if (sk_conf_load_key(cf, args[i], main_conf->gate_keys, sk_keyring_add) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }
    }
    return NGX_CONF_OK;
}
