/* Builds the response headers, counts the outcome and finalizes the request. */
#include "module/http/response.h"

#include "module/shared/zone.h"

bool
sk_response_add_header(ngx_http_request_t *r, const char *name, sk_text_t value)
{
    ngx_table_elt_t *header = ngx_list_push(&r->headers_out.headers);

    if (header != nullptr) {
        *header = (ngx_table_elt_t){.hash = 1,
                                    .key = sk_text_to_ngx_str(sk_text_from_string(name)),
                                    .value = sk_text_to_ngx_str(value)};
    }
    return header != nullptr;
}

static bool
add_retry_after(ngx_http_request_t *r, sk_outcome_e outcome, int64_t retry_after_ms)
{
    char *digits = ngx_pnalloc(r->pool, NGX_INT64_LEN);
    sk_buf_t value = {.data = digits, .capacity = NGX_INT64_LEN, .borrowed = true};

    if (digits == nullptr) {
        return false;
    }
    sk_buf_add_decimal(
        &value, sk_outcome_get_retry_after(outcome, retry_after_ms, (uint32_t) ngx_random()));
    return sk_response_add_header(r, "Retry-After", sk_buf_get_text(&value));
}

static bool
add_allow_header(ngx_http_request_t *r, ngx_uint_t methods)
{
    static const struct {
        ngx_uint_t method;
        const char *name;
    } names[] = {{NGX_HTTP_GET, "GET"},
                 {NGX_HTTP_HEAD, "HEAD"},
                 {NGX_HTTP_POST, "POST"},
                 {NGX_HTTP_PUT, "PUT"},
                 {NGX_HTTP_DELETE, "DELETE"}};
    u_char *start = ngx_pnalloc(r->pool, SK_COUNT(names) * sizeof("DELETE, "));
    u_char *end = start;

    if (start == nullptr) {
        return false;
    }
    for (size_t i = 0; i < SK_COUNT(names); i++) {
        if (methods & names[i].method) {
            end = ngx_sprintf(end, "%s%s", end == start ? "" : ", ", names[i].name);
        }
    }
    return sk_response_add_header(r, "Allow",
                                  (sk_text_t){(const char *) start, (size_t) (end - start)});
}

static bool
add_headers(sk_request_t *request, sk_outcome_e outcome, int64_t retry_after_ms)
{
    ngx_http_request_t *r = request->r;
    bool is_public = (request->route->flags & SK_ROUTE_PUBLIC_CACHE) && outcome == SK_OK;

    if (!sk_response_add_header(r, "Cache-Control",
                                is_public ? sk_text_from_string("public, max-age=1")
                                          : sk_text_from_string("private, no-store"))) {
        return false;
    }
    if (outcome == SK_METHOD_NOT_ALLOWED) {
        return add_allow_header(r, request->allowed_methods);
    }
    if (outcome == SK_UNAUTHORIZED && request->conf->provider == nullptr) {
        return sk_response_add_header(r, "WWW-Authenticate", sk_text_from_string("Bearer"));
    }
    return sk_outcomes[outcome].retry_after_s == 0 || add_retry_after(r, outcome, retry_after_ms);
}

static ngx_buf_t *
create_memory_buffer(ngx_http_request_t *r, sk_text_t text)
{
    ngx_buf_t *buf = ngx_calloc_buf(r->pool);

    if (buf != nullptr && text.data != nullptr) {
        buf->pos = (u_char *) text.data;
        buf->last = buf->pos + text.len;
        buf->memory = 1;
    }
    return buf;
}

/* The body must last as long as the request. */
static ngx_int_t
send_response(sk_request_t *request, sk_outcome_e outcome, unsigned status, const char *type,
              sk_text_t body, int64_t retry_after_ms)
{
    ngx_http_request_t *r = request->r;
    ngx_int_t rc = ngx_http_discard_request_body(r);

    if (rc != NGX_OK) {
        return rc;
    }
    sk_text_t prefix = request->response_prefix;
    ngx_chain_t body_link = {.buf = create_memory_buffer(r, body)};
    ngx_chain_t prefix_link = {.buf =
                                   prefix.len > 0 ? create_memory_buffer(r, prefix) : body_link.buf,
                               .next = &body_link};
    if (body_link.buf == nullptr || prefix_link.buf == nullptr || body.data == nullptr ||
        !add_headers(request, outcome, retry_after_ms)) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }
    r->headers_out.status = status;
    r->headers_out.content_type = sk_text_to_ngx_str(sk_text_from_string(type));
    r->headers_out.content_type_len = r->headers_out.content_type.len;
    r->headers_out.content_length_n = (off_t) (prefix.len + body.len);
    /* A conditional request must not turn a purchase that was made into 304 or 412. */
    r->disable_not_modified = 1;
    rc = ngx_http_send_header(r);
    if (rc == NGX_ERROR || rc > NGX_OK || r->header_only) {
        return rc;
    }
    body_link.buf->last_buf = 1;
    body_link.buf->last_in_chain = 1;
    return ngx_http_output_filter(r, prefix.len > 0 ? &prefix_link : &body_link);
}

static void
finalize_request(sk_request_t *request, sk_outcome_e outcome, unsigned status, const char *type,
                 sk_text_t body, int64_t retry_after_ms)
{
    request->result = sk_outcomes[outcome].code;
    sk_log_debug(request, "response: %ud %s", status, request->result);
    sk_counts_add_request(&sk_slot->counts, request->route_index, outcome,
                          request->clock_ns - request->started_at_ns);
    ngx_http_finalize_request(request->r,
                              send_response(request, outcome, status, type, body, retry_after_ms));
}

static sk_text_t
copy_to_pool(sk_request_t *request, sk_text_t text)
{
    char *copy = text.data == nullptr ? nullptr : ngx_pnalloc(request->r->pool, text.len);
    return (sk_text_t){copy == nullptr ? nullptr : memcpy(copy, text.data, text.len), text.len};
}

void
sk_response_send_to_provider(sk_request_t *request, sk_outcome_e outcome, const char *detail,
                             int64_t retry_after_ms)
{
    char storage[256];
    sk_provider_response_t response = {.body = SK_BUF_ON(storage)};

    request->conf->provider->write_response(outcome, detail, &response);
    sk_text_t body = copy_to_pool(request, response.body.failed ? (sk_text_t){}
                                                                : sk_buf_get_text(&response.body));
    sk_buf_free(&response.body);
    finalize_request(request, outcome, response.status, response.content_type, body,
                     retry_after_ms);
}

void
sk_response_send_retry_after(sk_request_t *request, sk_outcome_e outcome, int64_t retry_after_ms)
{
    if (request->conf->provider != nullptr) {
        sk_response_send_to_provider(request, outcome, nullptr, retry_after_ms);
        return;
    }
    finalize_request(request, outcome, sk_outcomes[outcome].status, SK_PROBLEM_TYPE,
                     sk_outcomes[outcome].problem, retry_after_ms);
}

void
sk_response_send_text(sk_request_t *request, sk_outcome_e outcome, const char *type, sk_text_t body)
{
    finalize_request(request, outcome, sk_outcomes[outcome].status, type, body, 0);
}

void
sk_response_send_buffer(sk_request_t *request, sk_outcome_e outcome, const char *type,
                        sk_buf_t *body)
{
    sk_response_send_text(
        request, outcome, type,
        copy_to_pool(request, body->failed ? (sk_text_t){} : sk_buf_get_text(body)));
    sk_buf_free(body);
}

void
sk_response_send_problem(sk_request_t *request, sk_outcome_e outcome, const char *detail)
{
    char storage[256];
    sk_buf_t body = SK_BUF_ON(storage);

    if (detail == nullptr) {
        sk_response_send_retry_after(request, outcome, 0);
        return;
    }
    if (request->conf->provider != nullptr) {
        sk_response_send_to_provider(request, outcome, detail, 0);
        return;
    }
    sk_outcome_add_problem(&body, outcome, detail);
    sk_response_send_buffer(request, outcome, SK_PROBLEM_TYPE, &body);
}
