/* The $seckill_* variables. The request owns their values. */
#include "module/variables.h"

#include "module/admission/buyer_auth.h"
#include "module/sale_cache/sale_cache.h"

static ngx_int_t
set_value(ngx_http_variable_value_t *value, sk_text_t text)
{
    *value = (ngx_http_variable_value_t){.len = text.len,
                                         .valid = 1,
                                         .no_cacheable = 1,
                                         .not_found = text.len == 0,
                                         .data = (u_char *) text.data};
    return NGX_OK;
}

static ngx_int_t
get_string_member(ngx_http_request_t *r, ngx_http_variable_value_t *value, uintptr_t offset)
{
    const char *request = ngx_http_get_module_ctx(r, ngx_http_seckill_module);
    const char *string = request == nullptr ? nullptr : *(const char *const *) (request + offset);

    return set_value(value, sk_text_from_string(string == nullptr ? "" : string));
}

static ngx_int_t
get_buyer(ngx_http_request_t *r, ngx_http_variable_value_t *value, uintptr_t data)
{
    sk_request_t *request = sk_request_ensure_context(r);

    if (request == nullptr) {
        return NGX_ERROR;
    }
    sk_buyer_identify(request);
    return set_value(value, sk_text_from_string(request->buyer));
}

/* Set only for an existing sale, so that arbitrary names cannot create rate limit keys. */
static ngx_int_t
get_sale(ngx_http_request_t *r, ngx_http_variable_value_t *value, uintptr_t data)
{
    const sk_request_t *request = ngx_http_get_module_ctx(r, ngx_http_seckill_module);
    sk_cached_sale_t *cached_sale = nullptr;

    if (request != nullptr && request->conf != nullptr && request->conf->role == SK_ROLE_SALES &&
        request->path_parameter.len > 0) {
        sk_sale_cache_find_by_name(request->path_parameter, sk_request_get_monotonic_ms(request),
                                   &cached_sale);
    }
    return set_value(value,
                     cached_sale != nullptr ? request->path_parameter : sk_text_from_string(""));
}

ngx_int_t
sk_variables_register(ngx_conf_t *cf)
{
    static const struct {
        const char *name;
        ngx_http_get_variable_pt get;
        uintptr_t data;
    } variables[] = {
        {"seckill_result", get_string_member, offsetof(sk_request_t, result)},
        {"seckill_limit_status", get_string_member, offsetof(sk_request_t, limit_status)},
        {"seckill_buyer", get_buyer, 0},
        {"seckill_sale", get_sale, 0},
    };

    for (size_t i = 0; i < SK_COUNT(variables); i++) {
        ngx_str_t name = sk_text_to_ngx_str(sk_text_from_string(variables[i].name));
        ngx_http_variable_t *variable = ngx_http_add_variable(cf, &name, NGX_HTTP_VAR_NOCACHEABLE);
        if (variable == nullptr) {
            return NGX_ERROR;
        }
        variable->get_handler = variables[i].get;
        variable->data = variables[i].data;
    }
    return NGX_OK;
}
