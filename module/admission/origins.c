/* Matches a request's Origin, and writes the CORS headers. */
#include "module/admission/origins.h"

#include "core/base/text.h"
#include "module/config/parse.h"
#include "module/http/response.h"

#define ALLOW_ORIGIN_HEADER "Access-Control-Allow-Origin"

static ngx_http_output_header_filter_pt next_header_filter;

char *
sk_origins_add(ngx_conf_t *cf, ngx_array_t *origins, ngx_str_t *parameter, ngx_str_t origin)
{
    sk_text_t host = sk_text_from_ngx_str(origin);
    bool is_https = sk_text_skip_prefix(&host, "https://");

    if (!(is_https || sk_text_skip_prefix(&host, "http://")) || host.len == 0 ||
        strpbrk(host.data, "/*") != nullptr) {
        return sk_conf_report_invalid(cf, parameter, "an origin looks like https://shop.example");
    }
    ngx_str_t *slot = ngx_array_push(origins);
    if (slot == nullptr) {
        return NGX_CONF_ERROR;
    }
    /* Browsers leave a default port out. */
    const char *port = strrchr(host.data, ':');
    if (port != nullptr && strcmp(port, is_https ? ":443" : ":80") == 0) {
        origin.len -= strlen(port);
    }
    *slot = origin;
    return NGX_CONF_OK;
}

static bool
is_listed(sk_text_t origin, const ngx_array_t *origins)
{
    for (ngx_uint_t i = 0; i < origins->nelts; i++) {
        if (sk_text_equals_ignoring_case(origin,
                                         sk_text_from_ngx_str(((ngx_str_t *) origins->elts)[i]))) {
            return true;
        }
    }
    return false;
}

/* Browsers send Origin with every cross-site POST and DELETE; other clients cannot be forged. */
bool
sk_request_is_cross_site(const sk_request_t *request, const ngx_array_t *origins)
{
    const ngx_table_elt_t *host = request->r->headers_in.host;
    sk_text_t origin = sk_request_get_header(request, "origin");
    sk_text_t site = sk_request_get_header(request, "sec-fetch-site");

    if (is_listed(origin, origins)) {
        return false;
    }
    if (site.data != nullptr) {
        return !sk_text_equals_string(site, "same-origin") && !sk_text_equals_string(site, "none");
    }
    if (origin.data == nullptr) {
        return false;
    }
    bool is_http =
        sk_text_skip_prefix(&origin, "https://") || sk_text_skip_prefix(&origin, "http://");
    return !is_http || host == nullptr ||
           !sk_text_equals_ignoring_case(origin, sk_text_from_ngx_str(host->value));
}

bool
sk_request_is_allowed_preflight(const sk_request_t *request)
{
    return request->r->method == NGX_HTTP_OPTIONS && request->conf->cors_origins != nullptr &&
           is_listed(sk_request_get_header(request, "origin"), request->conf->cors_origins);
}

[[nodiscard]] static bool
add_header(ngx_http_request_t *r, const char *name, const char *value)
{
    return sk_response_add_header(r, name, sk_text_from_string(value));
}

[[nodiscard]] static bool
add_cors_headers(const sk_request_t *request)
{
    ngx_http_request_t *r = request->r;
    sk_text_t origin = sk_request_get_header(request, "origin");

    /* A cache must not serve one origin's status response to another. */
    if (!add_header(r, "Vary", "Origin")) {
        return false;
    }
    /* Browsers reject a second value, so the configuration's own add_header takes precedence. */
    if (!is_listed(origin, request->conf->cors_origins) ||
        sk_header_list_find(&r->headers_out.headers, ALLOW_ORIGIN_HEADER).data != nullptr) {
        return true;
    }
    if (!sk_response_add_header(r, ALLOW_ORIGIN_HEADER, origin) ||
        !add_header(r, "Access-Control-Allow-Credentials", "true")) {
        return false;
    }
    if (r->method != NGX_HTTP_OPTIONS) {
        return add_header(r, "Access-Control-Expose-Headers", "Retry-After, Link");
    }
    sk_text_t names = sk_request_get_header(request, "access-control-request-headers");
    return add_header(r, "Access-Control-Allow-Methods", "GET, POST, DELETE") &&
           add_header(r, "Access-Control-Max-Age", "7200") &&
           (names.len == 0 || sk_response_add_header(r, "Access-Control-Allow-Headers", names));
}

/* The order in ./config makes this run after add_header. */
static ngx_int_t
filter_headers(ngx_http_request_t *r)
{
    const sk_request_t *request = ngx_http_get_module_ctx(r, ngx_http_seckill_module);

    if (request != nullptr && request->conf != nullptr && request->conf->cors_origins != nullptr &&
        !add_cors_headers(request)) {
        return NGX_ERROR;
    }
    return next_header_filter(r);
}

void
sk_cors_install_filter(void)
{
    next_header_filter = ngx_http_top_header_filter;
    ngx_http_top_header_filter = filter_headers;
}
