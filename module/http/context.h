/*
 * The module's state for one HTTP request, owned by the request's pool. Every path through the
 * stages ends in exactly one response (http/response.h).
 */
#ifndef SK_MODULE_HTTP_CONTEXT_H
#define SK_MODULE_HTTP_CONTEXT_H

#include "module/http/route.h"

#include "core/model/order.h"
#include "core/model/outcome.h"

typedef void (*sk_stage_pt)(sk_request_t *request);

struct sk_request_s {
    ngx_http_request_t *r;
    const sk_loc_conf_t *conf;
    const sk_route_t *route;
    size_t route_index;
    ngx_uint_t allowed_methods; /* of all routes that match the path */
    sk_text_t path_parameter;   /* the sale's name or the order's id, from the path */
    int64_t started_at_ns;
    int64_t clock_ns; /* monotonic, read when the current stage began */
    sk_text_t body;
    size_t body_capacity;
    sk_text_t response_prefix; /* precedes a response body that is part of a shared buffer */

    /* The rate limits that have been applied, and the tokens to refund if a later one refuses. */
    size_t next_limit_index;
    ngx_array_t *refundable_charges;

    /* The router's stages, from which a suspended request continues. */
    sk_stage_pt admit; /* rate limits, authentication and the body, then `serve` */
    sk_stage_pt serve; /* the sale lookup and the route's handler */

    /* For the variables. */
    const char *result;
    const char *limit_status;

    sk_outcome_e common_refusal; /* unless SK_OK, the response, which needs no login */
    bool is_jwt_checked;
    bool is_jwt_key_unknown; /* a fetch of the provider's keys may cure `buyer_error` */
    const char *buyer_error;
    sk_text_t verified_jwt; /* absent unless a valid JWT named `buyer` */
    char buyer[SK_BUYER_MAX + 1];
    bool has_early_access; /* to the request's sale */

    /* While the request is suspended. */
    bool has_cleanup;
    struct sk_call_s *call;
    void (*detach_call)(struct sk_call_s *call); /* runs if nginx terminates the request */
    ngx_queue_t queue_node;
    struct sk_timer_s *timer;

    /* A long poll: the state that it waits to change, its deadline, and the last version seen. */
    struct {
        sk_order_state_e state;
        int64_t until_ms;
        uint64_t order_hash; /* of the order at the first lookup; zero before it */
        uint32_t buyer_fingerprint;
        int64_t applied;
    } poll;
};

static inline int64_t
sk_request_get_monotonic_ms(const sk_request_t *request)
{
    return request->clock_ns / 1000000;
}

#define sk_log_debug(request, ...)                                                                 \
    ngx_log_debug(NGX_LOG_DEBUG_HTTP, (request)->r->connection->log, 0, "seckill: " __VA_ARGS__)

/* Returns the context, creating it on first use; null if allocation fails. */
sk_request_t *sk_request_ensure_context(ngx_http_request_t *r);

/* A variable's current value; absent if it has none. */
sk_text_t sk_request_get_variable(const sk_request_t *request, ngx_int_t index);

/* The first header of that name in `list`, or among the request's headers; or absent. */
sk_text_t sk_header_list_find(const ngx_list_t *list, const char *name);
sk_text_t sk_request_get_header(const sk_request_t *request, const char *name);

/* A parameter of the query, as it was sent; or absent. */
sk_text_t sk_request_get_query_parameter(const sk_request_t *request, const char *name);

/* The credentials of "Authorization: Bearer"; or absent. */
sk_text_t sk_request_get_bearer_token(const sk_request_t *request);

#endif
