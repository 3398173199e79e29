/* Helpers for parsing directives, run by nginx's master process. */
#include "module/config/parse.h"

#include <openssl/crypto.h>

bool
sk_conf_match_parameter(ngx_str_t parameter, const char *prefix, ngx_str_t *value)
{
    size_t len = strlen(prefix);

    if (parameter.len <= len || ngx_strncmp(parameter.data, prefix, len) != 0) {
        return false;
    }
    *value = (ngx_str_t){parameter.len - len, parameter.data + len};
    return true;
}

char *
sk_conf_report_invalid(ngx_conf_t *cf, const ngx_str_t *parameter, const char *reason)
{
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "invalid parameter \"%V\" of \"%V\"%s%s", parameter,
                       cf->args->elts, reason == nullptr ? "" : ": ",
                       reason == nullptr ? "" : reason);
    return NGX_CONF_ERROR;
}

char *
sk_conf_report_missing(ngx_conf_t *cf, const char *what)
{
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "\"%V\" needs %s", cf->args->elts, what);
    return NGX_CONF_ERROR;
}

ngx_http_complex_value_t *
sk_conf_compile_value(ngx_conf_t *cf, ngx_str_t *text)
{
    ngx_http_complex_value_t *value = ngx_pcalloc(cf->pool, sizeof(*value));
    ngx_http_compile_complex_value_t source = {.cf = cf, .value = text, .complex_value = value};

    return value != nullptr && ngx_http_compile_complex_value(&source) == NGX_OK ? value : nullptr;
}

ngx_int_t
sk_conf_get_variable_index(ngx_conf_t *cf, ngx_str_t text)
{
    ngx_str_t name;

    if (sk_conf_match_parameter(text, "${", &name) && name.data[name.len - 1] == '}') {
        name.len--;
    } else if (!sk_conf_match_parameter(text, "$", &name)) {
        return NGX_CONF_UNSET;
    }
    if (name.len == 0 || strspn((char *) name.data, SK_VARIABLE_CHARACTERS) != name.len ||
        name.data[0] <= '9') {
        return NGX_CONF_UNSET;
    }
    return ngx_http_get_variable_index(cf, &name);
}

void *
sk_conf_allocate(ngx_conf_t *cf, size_t size, ngx_pool_cleanup_pt release)
{
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(cf->pool, size);

    if (cleanup == nullptr) {
        return nullptr;
    }
    ngx_memzero(cleanup->data, size);
    cleanup->handler = release;
    return cleanup->data;
}

static void
release_keyring(void *keyring)
{
    sk_keyring_free(keyring);
}

sk_keyring_t *
sk_conf_create_keyring(ngx_conf_t *cf)
{
    return sk_conf_allocate(cf, sizeof(sk_keyring_t), release_keyring);
}

bool
sk_conf_read_secret(ngx_conf_t *cf, ngx_str_t path, sk_buf_t *secret)
{
    char error[SK_ERROR_SIZE];

    if (ngx_conf_full_name(cf->cycle, &path, 1) != NGX_OK) {
        return false;
    }
    if (!sk_secret_read((const char *) path.data, secret, error)) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "\"%V\": %s", cf->args->elts, error);
        sk_buf_free(secret);
        return false;
    }
    return true;
}

char *
sk_conf_release_secret(ngx_conf_t *cf, ngx_str_t path, sk_buf_t *secret, const char *error)
{
    OPENSSL_cleanse(secret->data, secret->capacity);
    sk_buf_free(secret);
    if (error != nullptr) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "\"%V\" cannot use the key in \"%V\": %s",
                           cf->args->elts, &path, error);
        return NGX_CONF_ERROR;
    }
    return NGX_CONF_OK;
}

char *
sk_conf_load_key(ngx_conf_t *cf, ngx_str_t path, sk_keyring_t *keyring,
                 const char *(*add)(sk_keyring_t *, sk_text_t))
{
    sk_buf_t secret = {};

    if (keyring == nullptr || !sk_conf_read_secret(cf, path, &secret)) {
        return NGX_CONF_ERROR;
    }
    return sk_conf_release_secret(cf, path, &secret, add(keyring, sk_buf_get_text(&secret)));
}

char *
sk_conf_set_location_role(ngx_conf_t *cf, sk_loc_conf_t *conf, sk_role_e role)
{
    ngx_http_core_loc_conf_t *location =
        ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);
    bool needs_prefix = role == SK_ROLE_SALES || role == SK_ROLE_ORDERS;
    bool prefix = !location->exact_match && !location->named;

#if (NGX_PCRE)
    prefix = prefix && location->regex == nullptr;
#endif
    if (location->handler != nullptr) {
        return "is duplicate: this location already has a handler";
    }
    if (needs_prefix && !prefix) {
        return sk_conf_report_missing(cf, "a prefix location, such as \"location /seckill/\"");
    }
    /* As with ^~. A regex location for static files would otherwise capture order/qr.svg. */
    location->noregex |= role == SK_ROLE_SALES;
    conf->role = role;
    sk_main_conf_t *main_conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_seckill_module);
    main_conf->is_enabled = true;
    location->handler = main_conf->content_handler;
    return NGX_CONF_OK;
}
