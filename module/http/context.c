/* Creates the request context, and reads values from the request. */
#include "module/http/context.h"

#include "core/base/text.h"

sk_request_t *
sk_request_ensure_context(ngx_http_request_t *r)
{
    sk_request_t *request = ngx_http_get_module_ctx(r, ngx_http_seckill_module);

    if (request == nullptr) {
        request = ngx_pcalloc(r->pool, sizeof(*request));
        if (request != nullptr) {
            request->r = r;
            ngx_http_set_ctx(r, request, ngx_http_seckill_module);
        }
    }
    return request;
}

sk_text_t
sk_request_get_variable(const sk_request_t *request, ngx_int_t index)
{
    ngx_http_variable_value_t *value =
        ngx_http_get_flushed_variable(request->r, (ngx_uint_t) index);

    return value == nullptr || value->not_found
               ? (sk_text_t){}
               : (sk_text_t){(const char *) value->data, value->len};
}

sk_text_t
sk_header_list_find(const ngx_list_t *list, const char *name)
{
    size_t len = strlen(name);

    for (const ngx_list_part_t *part = &list->part; part != nullptr; part = part->next) {
        ngx_table_elt_t *headers = part->elts;
        for (ngx_uint_t i = 0; i < part->nelts; i++) {
            if (headers[i].key.len == len &&
                ngx_strncasecmp(headers[i].key.data, (u_char *) name, len) == 0) {
                return sk_text_from_ngx_str(headers[i].value);
            }
        }
    }
    return (sk_text_t){};
}

sk_text_t
sk_request_get_header(const sk_request_t *request, const char *name)
{
    return sk_header_list_find(&request->r->headers_in.headers, name);
}

sk_text_t
sk_request_get_query_parameter(const sk_request_t *request, const char *name)
{
    ngx_str_t value;

    return ngx_http_arg(request->r, (u_char *) name, strlen(name), &value) == NGX_OK
               ? sk_text_from_ngx_str(value)
               : (sk_text_t){};
}

sk_text_t
sk_request_get_bearer_token(const sk_request_t *request)
{
    static const char scheme[] = "bearer ";
    const ngx_table_elt_t *header = request->r->headers_in.authorization;
    size_t len = sizeof(scheme) - 1;

    if (header == nullptr || header->value.len < len ||
        ngx_strncasecmp(header->value.data, (u_char *) scheme, len) != 0) {
        return (sk_text_t){};
    }
    return sk_text_trim((sk_text_t){(char *) header->value.data + len, header->value.len - len});
}
