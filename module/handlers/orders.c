/* Authenticates the shop, and fetches an order by its id or sets its pay_url. */
#include "module/handlers/orders.h"

#include "core/model/pay_url.h"
#include "module/backend/redis/order_fetch.h"
#include "module/config/parse.h"
#include "module/handlers/sale_response.h"
#include "module/http/response.h"
#include "module/sale_cache/sale_request.h"

/* Both keys sign one text and the signatures are compared, which takes constant time. */
static bool
has_shop_key(const sk_request_t *request)
{
    sk_text_t bearer_token = sk_request_get_bearer_token(request);
    sk_text_t challenge = sk_text_from_string("seckill_orders");
    unsigned char signature[SK_MAC_SIZE];
    sk_mac_t key;

    if (bearer_token.len < SK_SECRET_MIN || !sk_mac_init(&key, bearer_token)) {
        return false;
    }
    bool is_valid = sk_mac_sign(&key, &challenge, 1, signature) &&
                    sk_keyring_verify(request->conf->keys, &challenge, 1,
                                      (sk_text_t){(const char *) signature, sizeof(signature)});
    sk_mac_free(&key);
    return is_valid;
}

/* Returns false after responding with 401. */
[[nodiscard]] static bool
require_shop_key(sk_request_t *request)
{
    if (!has_shop_key(request)) {
        sk_response_send_problem(request, SK_UNAUTHORIZED, "the shop's key is missing or wrong");
        return false;
    }
    return true;
}

/* Fetches the order in the path and calls `callback`, or responds with a problem. */
static void
fetch_order(sk_request_t *request, sk_call_callback_pt callback, void *callback_data)
{
    sk_outcome_e outcome = SK_NO_ORDER;
    sk_cached_sale_t *cached_sale;
    sk_id_t id;

    if (sk_id_parse(request->path_parameter, &id)) {
        outcome = sk_sale_cache_find_by_number(sk_id_get_sale(&id),
                                               sk_request_get_monotonic_ms(request), &cached_sale);
    }
    if (outcome != SK_OK) {
        sk_response_send_problem(request, outcome == SK_NO_SUCH_SALE ? SK_NO_ORDER : outcome,
                                 nullptr);
        return;
    }
    sk_call_t *call = sk_call_create_for_sale(request, cached_sale, SK_JOB_ORDER_FETCH, callback);
    if (call != nullptr) {
        ((sk_order_fetch_job_t *) call->job)->order_id = id;
        call->callback_data = callback_data;
        sk_call_submit(call);
    }
}

static void
handle_fetch_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    sk_response_send_order_with_position(
        request, outcome, &((sk_order_fetch_job_t *) call->job)->order, call->cached_sale);
}

void
sk_handle_order_fetch(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    if (require_shop_key(request)) {
        fetch_order(request, handle_fetch_result, nullptr);
    }
}

/* Owned by the request's pool, because it outlives the fetch. */
typedef struct {
    sk_part_t part;
    sk_order_t order; /* with the new pay_url, for the response */
} pay_url_change_t;

static void
handle_pay_url_published(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    sk_response_send_order(request, outcome, call->callback_data, call->job->sale);
}

static void
publish_pay_url(sk_request_t *request, sk_call_t *fetch, sk_outcome_e outcome)
{
    const sk_order_t *order = &((const sk_order_fetch_job_t *) fetch->job)->order;
    pay_url_change_t *change = fetch->callback_data;

    if (outcome == SK_OK && order->state != SK_ORDER_UNPAID && order->state != SK_ORDER_PENDING) {
        outcome = SK_NOT_PAYABLE;
    }
    if (outcome != SK_OK) {
        sk_response_send_problem(request, outcome, nullptr);
        return;
    }
    change->part.pay_url.order = order->id;
    change->order = *order;
    ngx_memcpy(change->order.pay_url, change->part.pay_url.url, sizeof(change->order.pay_url));
    sk_call_t *call = sk_call_create_for_sale(request, fetch->cached_sale, SK_JOB_PUBLISH,
                                              handle_pay_url_published);
    if (call != nullptr) {
        call->callback_data = &change->order;
        sk_call_publish(call, &change->part);
    }
}

void
sk_handle_pay_url(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    char error[SK_PARSE_ERROR_SIZE];

    if (!require_shop_key(request)) {
        return;
    }
    pay_url_change_t *change = ngx_pcalloc(request->r->pool, sizeof(*change));
    if (change == nullptr) {
        sk_response_send_problem(request, SK_BUSY, nullptr);
        return;
    }
    change->part.kind = SK_PART_PAY_URL;
    const char *detail = sk_pay_url_parse_body(request->body, change->part.pay_url.url, error);
    if (detail != nullptr) {
        sk_response_send_problem(request, SK_BAD_REQUEST, detail);
        return;
    }
    fetch_order(request, publish_pay_url, change);
}

char *
sk_parse_orders_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data)
{
    sk_loc_conf_t *conf = data;
    ngx_str_t *args = cf->args->elts;
    ngx_str_t path;

    conf->keys = sk_conf_create_keyring(cf);
    for (ngx_uint_t i = 1; i < cf->args->nelts; i++) {
        if (!sk_conf_match_parameter(args[i], "key=", &path)) {
            return sk_conf_report_invalid(cf, &args[i], "expected key=FILE");
        }
        if (sk_conf_load_key(cf, path, conf->keys, sk_keyring_add_text) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }
    }
    return sk_conf_set_location_role(cf, conf, SK_ROLE_ORDERS);
}
