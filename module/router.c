/*
 * Matches a request to a route, and runs its stages: rate limits, authentication, body, sale lookup
 * and handler. The limits that need no login run before nginx's access phase, and the rest runs in
 * its content phase.
 */
#include "module/router.h"

#include "module/admission/buyer_auth.h"
#include "module/admission/origins.h"
#include "module/admission/rate_limit.h"
#include "clients/net/clock.h"
#include "core/base/text.h"
#include "core/model/pay_url.h"
#include "core/model/purchase.h"
#include "module/handlers/buyer.h"
#include "module/handlers/cancel.h"
#include "module/handlers/metrics.h"
#include "module/handlers/orders.h"
#include "module/handlers/payments.h"
#include "module/handlers/poll.h"
#include "module/handlers/purchase.h"
#include "module/handlers/qr.h"
#include "module/handlers/status.h"
#include "module/handlers/token.h"
#include "module/http/body.h"
#include "module/http/response.h"
#include "module/sale_cache/sale_request.h"
#include "module/shared/counters.h"

#define READ (NGX_HTTP_GET | NGX_HTTP_HEAD)

/* Columns: name, role, path, methods, flags, body_max, handle, get_common_refusal. */
const sk_route_t sk_routes[] = {
    {"status", SK_ROLE_SALES, "", READ, SK_ROUTE_PUBLIC_CACHE, 0, sk_handle_status, nullptr},
    {"token", SK_ROLE_SALES, "token", NGX_HTTP_POST, SK_ROUTE_NEEDS_BUYER, 0, sk_handle_token,
     sk_token_get_common_refusal},
    {"order", SK_ROLE_SALES, "order", NGX_HTTP_POST, SK_ROUTE_NEEDS_BUYER, SK_PURCHASE_BODY_MAX,
     sk_handle_purchase, nullptr},
    {"poll", SK_ROLE_SALES, "order", READ, SK_ROUTE_NEEDS_BUYER, 0, sk_handle_poll, nullptr},
    {"cancel", SK_ROLE_SALES, "order", NGX_HTTP_DELETE, SK_ROUTE_NEEDS_BUYER, 0, sk_handle_cancel,
     nullptr},
    {"qr", SK_ROLE_SALES, "order/qr.svg", READ, SK_ROUTE_NEEDS_BUYER, 0, sk_handle_qr, nullptr},
    {"buyer", SK_ROLE_SALES, "buyer", READ, SK_ROUTE_NEEDS_BUYER | SK_ROUTE_NO_SALE, 0,
     sk_handle_buyer, nullptr},
    {"payments", SK_ROLE_PAYMENTS, nullptr, NGX_HTTP_POST, 0, SK_NOTIFICATION_BODY_MAX,
     sk_handle_payment, nullptr},
    {"orders", SK_ROLE_ORDERS, "", READ, 0, 0, sk_handle_order_fetch, nullptr},
    {"pay_url", SK_ROLE_ORDERS, "pay_url", NGX_HTTP_PUT, 0, SK_PAY_URL_BODY_MAX, sk_handle_pay_url,
     nullptr},
    {"metrics", SK_ROLE_METRICS, nullptr, READ, 0, 0, sk_handle_metrics, nullptr},
    /* Must be last. It counts the requests with an unknown path or method. */
    {"other", SK_ROLE_NONE, nullptr, 0, 0, 0, nullptr, nullptr},
};
const size_t sk_route_count = SK_COUNT(sk_routes);
static_assert(SK_COUNT(sk_routes) <= SK_ROUTES_MAX);

/*
 * Sets `request->path_parameter`, and `suffix` to the rest. Returns false for a path of the buyers'
 * API that is not below "sales", and then `suffix` is all of it.
 */
static bool
parse_path(sk_request_t *request, sk_text_t *suffix)
{
    ngx_http_core_loc_conf_t *location =
        ngx_http_get_module_loc_conf(request->r, ngx_http_core_module);

    /* After "rewrite ... break" the prefix may be absent, and the whole path is then matched. */
    *suffix = sk_text_from_ngx_str(request->r->uri);
    sk_text_skip_prefix(suffix, (const char *) location->name.data);
    sk_text_skip_prefix(suffix, "/");

    if (request->conf->role == SK_ROLE_ORDERS) {
        request->path_parameter = sk_text_split(suffix, '/');
    }
    if (request->conf->role != SK_ROLE_SALES) {
        return true;
    }
    sk_text_t rest = *suffix;
    bool is_below_sales = sk_text_equals_string(sk_text_split(&rest, '/'), "sales");
    sk_text_t sale_name = sk_text_split(&rest, '/');
    if (!is_below_sales || (sale_name.len == 0 && rest.len > 0)) {
        return false;
    }
    request->path_parameter = sale_name;
    *suffix = rest;
    return true;
}

/* Sets the request's route, which is the last row if none matches, and its allowed methods. */
static void
match_route(sk_request_t *request)
{
    sk_text_t suffix;
    unsigned path_flag = parse_path(request, &suffix) ? 0 : SK_ROUTE_NO_SALE;

    request->route_index = sk_route_count - 1;
    request->allowed_methods = 0;
    for (size_t i = 0; i < sk_route_count; i++) {
        const sk_route_t *route = &sk_routes[i];
        if (route->role == request->conf->role && (route->flags & SK_ROUTE_NO_SALE) == path_flag &&
            (route->path == nullptr || sk_text_equals_string(suffix, route->path))) {
            request->allowed_methods |= route->methods;
            if (request->r->method & route->methods) {
                request->route_index = i;
            }
        }
    }
    request->route = &sk_routes[request->route_index];
}

static bool
has_sale_name(const sk_request_t *request)
{
    return request->conf->role == SK_ROLE_SALES && request->path_parameter.len > 0;
}

static void
serve_request(sk_request_t *request)
{
    sk_cached_sale_t *cached_sale = nullptr;

    if (has_sale_name(request)) {
        sk_outcome_e outcome = sk_sale_cache_find_by_name(
            request->path_parameter, sk_request_get_monotonic_ms(request), &cached_sale);
        if (cached_sale != nullptr &&
            sk_sale_is_hidden(&cached_sale->sale, sk_request_get_redis_time_ms(request))) {
            outcome = SK_NO_SUCH_SALE;
        }
        /* `sale create` relies on a refresh that started after it. */
        if (outcome == SK_NO_SUCH_SALE && sk_request_await_cache_refresh(request)) {
            return;
        }
        if (outcome != SK_OK) {
            sk_response_send_problem(request, outcome, nullptr);
            return;
        }
    }
    sk_log_debug(request, "running the handler");
    request->route->handle(request, cached_sale);
}

static void
admit_request(sk_request_t *request)
{
    if (!sk_limits_admit_request(request, request->conf->limit_count)) {
        return;
    }
    if (request->common_refusal != SK_OK) {
        sk_response_send_problem(request, request->common_refusal, nullptr);
        return;
    }
    if ((request->route->flags & SK_ROUTE_NEEDS_BUYER) && !sk_buyer_require(request)) {
        return;
    }
    sk_log_debug(request, "passed rate limits and authentication");
    if (request->route->body_max > 0) {
        sk_body_read(request);
    } else if (request->r->headers_in.content_length_n > SK_PURCHASE_BODY_MAX) {
        sk_response_send_problem(request, SK_TOO_LARGE, "this route takes no body");
    } else {
        serve_request(request);
    }
}

static void
route_request(sk_request_t *request)
{
    if (request->allowed_methods == 0) {
        sk_response_send_problem(request, SK_NOT_FOUND, nullptr);
    } else if (request->route->handle == nullptr) {
        sk_response_send_problem(request, SK_METHOD_NOT_ALLOWED, nullptr);
    } else {
        admit_request(request);
    }
}

/*
 * A public-key signature costs more than all the rest of a refusal. It is not checked if the result
 * would not change the response. The decision is final, since limits by buyer are then skipped.
 */
static void
find_common_refusal(sk_request_t *request)
{
    sk_cached_sale_t *cached_sale;

    if (request->route->get_common_refusal != nullptr && request->common_refusal == SK_OK &&
        sk_buyer_needs_public_key_check(request) &&
        sk_sale_cache_find_by_name(request->path_parameter, sk_request_get_monotonic_ms(request),
                                   &cached_sale) == SK_OK) {
        request->common_refusal = request->route->get_common_refusal(request, cached_sale);
    }
}

static void
begin_phase(sk_request_t *request, sk_stage_pt admit)
{
    request->admit = admit;
    request->started_at_ns = request->clock_ns = sk_clock_get_ns(CLOCK_MONOTONIC);
    sk_sale_cache_sync();
    find_common_refusal(request);
}

/* Returns the context of `r` with its route set, or null if allocation fails. */
static sk_request_t *
ensure_routed_request(ngx_http_request_t *r)
{
    sk_request_t *request = sk_request_ensure_context(r);

    if (request != nullptr && request->route == nullptr) {
        request->conf = ngx_http_get_module_loc_conf(r, ngx_http_seckill_module);
        request->serve = serve_request;
        request->is_jwt_checked = false; /* a variable may have used other keys */
        match_route(request);
        sk_log_debug(request, "route \"%s\"", request->route->name);
    }
    return request;
}

ngx_int_t
sk_router_handle_request(ngx_http_request_t *r)
{
    /* A mirrored subrequest would purchase a second time, and its response would be discarded. */
    if (r != r->main) {
        return NGX_HTTP_FORBIDDEN;
    }
    sk_request_t *request = ensure_routed_request(r);
    if (request == nullptr) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }
    begin_phase(request, admit_request);

    /* Sending the response releases this reference, now or later. */
    r->main->count++;
    route_request(request);
    return NGX_DONE;
}

static void
resume_phases(sk_request_t *request)
{
    ngx_http_core_run_phases(request->r);
}

/* Runs again when a request that waited for a lease resumes. */
static ngx_int_t
handle_preaccess_phase(ngx_http_request_t *r)
{
    if (r->content_handler != sk_router_handle_request || r != r->main) {
        return NGX_DECLINED;
    }
    sk_request_t *request = ensure_routed_request(r);
    if (request == nullptr) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }
    /* A browser sends a preflight without credentials, so an access check would refuse it. */
    if (sk_request_is_allowed_preflight(request)) {
        return NGX_HTTP_NO_CONTENT;
    }
    const sk_loc_conf_t *conf = request->conf;
    if (conf->early_limit_count > 0) {
        if (request->admit == nullptr) {
            begin_phase(request, resume_phases);
        }
        /* A write event must not run the phases of a suspended request. */
        r->write_event_handler = ngx_http_request_empty_handler;
        if (!sk_limits_admit_request(request, conf->early_limit_count)) {
            return NGX_DONE;
        }
        r->write_event_handler = ngx_http_core_run_phases;
    }
    /* An unknown path or method is answered without a call to the login too. */
    if (conf->guest_loc_conf != nullptr && !(request->route->flags & SK_ROUTE_NEEDS_BUYER)) {
        r->loc_conf = conf->guest_loc_conf;
    }
    return NGX_DECLINED;
}

ngx_int_t
sk_router_install_phase_handler(ngx_conf_t *cf)
{
    ngx_http_core_main_conf_t *core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    ngx_array_t *phase = &core->phases[NGX_HTTP_PREACCESS_PHASE].handlers;

    if (ngx_array_push(phase) == nullptr) {
        return NGX_ERROR;
    }
    /* nginx runs the array backwards, and realip must have set the client's address first. */
    ngx_http_handler_pt *handlers = (ngx_http_handler_pt *) phase->elts;
    ngx_memmove((void *) (handlers + 1), (void *) handlers, (phase->nelts - 1) * sizeof(*handlers));
    handlers[0] = handle_preaccess_phase;
    return NGX_OK;
}
