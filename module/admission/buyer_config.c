/* Parses seckill_buyer. */
#include "module/admission/buyer_config.h"

#include "module/admission/origins.h"
#include "module/config/location_defaults.h"
#include "module/config/parse.h"

constexpr ngx_msec_t JWKS_REFRESH_DEFAULT_MS = 300'000;
constexpr ngx_int_t JWKS_REFRESH_MIN_MS = 1000;

static char *
add_key(ngx_conf_t *cf, sk_buyer_conf_t *conf, ngx_str_t path)
{
    sk_buf_t key = {};

    if (!sk_conf_read_secret(cf, path, &key)) {
        return NGX_CONF_ERROR;
    }
    return sk_conf_release_secret(cf, path, &key,
                                  sk_jwt_add_key(&conf->jwt, sk_buf_get_text(&key)));
}

static char *
set_jwks_url(ngx_conf_t *cf, sk_jwks_source_t *jwks, ngx_str_t *parameter, ngx_str_t url)
{
    sk_text_t host = sk_text_from_ngx_str(url);

    if (!(sk_text_skip_prefix(&host, "https://") || sk_text_skip_prefix(&host, "http://")) ||
        host.len == 0 || strpbrk(host.data, " $") != nullptr) {
        return sk_conf_report_invalid(
            cf, parameter, "expected an https or http URL, without variables; a file goes in key=");
    }
    /* The URL appears in the log. */
    if (strcspn(host.data, "@") < strcspn(host.data, "/")) {
        return sk_conf_report_missing(cf, "a jwks= URL without a user or password");
    }
    jwks->url = url;
    return NGX_CONF_OK;
}

static char *
parse_jwks_parameter(ngx_conf_t *cf, sk_jwks_source_t *jwks, ngx_str_t *parameter)
{
    ngx_str_t value;

    if (sk_conf_match_parameter(*parameter, "jwks=", &value) && jwks->url.data == nullptr) {
        return set_jwks_url(cf, jwks, parameter, value);
    }
    if (sk_conf_match_parameter(*parameter, "jwks_ca_file=", &value) &&
        jwks->ca_file.data == nullptr) {
        jwks->ca_file = value;
        return ngx_conf_full_name(cf->cycle, &jwks->ca_file, 1) == NGX_OK &&
                       access((const char *) jwks->ca_file.data, R_OK) == 0
                   ? NGX_CONF_OK
                   : sk_conf_report_invalid(cf, parameter, "the file cannot be read");
    }
    if (sk_conf_match_parameter(*parameter, "jwks_refresh=", &value) && jwks->refresh_ms == 0) {
        ngx_int_t refresh_ms = ngx_parse_time(&value, 0);
        jwks->refresh_ms = (ngx_msec_t) refresh_ms;
        return refresh_ms >= JWKS_REFRESH_MIN_MS
                   ? NGX_CONF_OK
                   : sk_conf_report_invalid(cf, parameter,
                                            "expected a time of at least 1s, such as 5m");
    }
    return sk_conf_report_invalid(cf, parameter,
                                  "expected one each of jwks=, jwks_ca_file= and jwks_refresh=");
}

static char *
finish_jwt_settings(ngx_conf_t *cf, sk_buyer_conf_t *conf)
{
    sk_jwks_source_t *jwks = &conf->jwks;

    if ((jwks->url.data == nullptr) == (conf->jwt.keys.count == 0)) {
        return sk_conf_report_missing(cf, "key=FILE or jwks=URL, and not both");
    }
    if (jwks->url.data == nullptr) {
        return jwks->ca_file.data == nullptr && jwks->refresh_ms == 0
                   ? NGX_CONF_OK
                   : sk_conf_report_missing(cf, "jwks=URL for jwks_ca_file= or jwks_refresh=");
    }
    if (conf->jwt.issuer == nullptr || conf->jwt.audience == nullptr) {
        return sk_conf_report_missing(cf, "issuer= and audience= with jwks=, because a provider "
                                          "signs other sites' tokens with the same keys");
    }
    if (jwks->refresh_ms == 0) {
        jwks->refresh_ms = JWKS_REFRESH_DEFAULT_MS;
    }
    return sk_jwks_register_source(cf, jwks, &conf->jwt);
}

static char *
parse_parameter(ngx_conf_t *cf, sk_buyer_conf_t *conf, ngx_str_t *parameter)
{
    ngx_str_t value;

    if (sk_conf_match_parameter(*parameter, "origin=", &value)) {
        return sk_origins_add(cf, &conf->origins, parameter, value);
    }
    if (conf->name != NGX_CONF_UNSET) {
        return sk_conf_report_invalid(cf, parameter, "a variable goes only with origin=");
    }
    if (sk_conf_match_parameter(*parameter, "key=", &value)) {
        return add_key(cf, conf, value);
    }
    if (sk_conf_match_parameter(*parameter, "jwks", &value)) {
        return parse_jwks_parameter(cf, &conf->jwks, parameter);
    }
    if (sk_conf_match_parameter(*parameter, "cookie=", &value) && conf->cookie.data == nullptr) {
        conf->cookie = sk_text_from_ngx_str(value);
        return ngx_strchr(value.data, '$') == nullptr
                   ? NGX_CONF_OK
                   : sk_conf_report_invalid(cf, parameter,
                                            "expected the cookie's name, not a variable");
    }
    if (sk_conf_match_parameter(*parameter, "issuer=", &value) && conf->jwt.issuer == nullptr) {
        conf->jwt.issuer = (const char *) value.data;
        return NGX_CONF_OK;
    }
    if (sk_conf_match_parameter(*parameter, "audience=", &value) && conf->jwt.audience == nullptr) {
        conf->jwt.audience = (const char *) value.data;
        return NGX_CONF_OK;
    }
    if (sk_conf_match_parameter(*parameter, "claim=", &value) && conf->jwt.buyer_claim == nullptr) {
        conf->jwt.buyer_claim = (const char *) value.data;
        return value.len <= SK_JSON_PATH_MAX
                   ? NGX_CONF_OK
                   : sk_conf_report_invalid(cf, parameter, "a claim's name has at most 64 bytes");
    }
    return sk_conf_report_invalid(
        cf, parameter,
        "expected key=, origin=, or one each of jwks=, claim=, cookie=, issuer= and audience=");
}

static void
free_buyer_conf(void *conf)
{
    sk_jwt_free(&((sk_buyer_conf_t *) conf)->jwt);
}

/* Whether the variable is a request header, a cookie or a query parameter. */
static bool
is_set_by_client(ngx_conf_t *cf, ngx_int_t variable_index)
{
    const ngx_http_core_main_conf_t *core =
        ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    const ngx_http_variable_t *variables = core->variables.elts;
    sk_text_t name = sk_text_from_ngx_str(variables[variable_index].name);

    return sk_text_skip_prefix(&name, "http_") || sk_text_skip_prefix(&name, "cookie_") ||
           sk_text_skip_prefix(&name, "arg_");
}

char *
sk_parse_buyer_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data)
{
    sk_loc_conf_t *location = data;
    ngx_str_t *args = cf->args->elts;

    if (location->buyer != nullptr) {
        return "is duplicate";
    }
    sk_buyer_conf_t *conf = sk_conf_allocate(cf, sizeof(*conf), free_buyer_conf);
    if (conf == nullptr ||
        ngx_array_init(&conf->origins, cf->pool, 2, sizeof(ngx_str_t)) != NGX_OK) {
        return NGX_CONF_ERROR;
    }
    location->buyer = conf;

    /* With surrounding text, an empty variable would give all anonymous clients one buyer id. */
    conf->name = sk_conf_get_variable_index(cf, args[1]);
    if (conf->name == NGX_CONF_UNSET && ngx_strcmp(args[1].data, "jwt") != 0) {
        return sk_conf_report_invalid(
            cf, &args[1], "expected \"jwt\" or one variable; \"map\" can add text to it");
    }
    if (conf->name != NGX_CONF_UNSET && is_set_by_client(cf, conf->name)) {
        return sk_conf_report_invalid(
            cf, &args[1],
            "any client can set it; use \"jwt\", \"auth_request_set\", or "
            "a \"map\" that accepts it only from your proxy");
    }
    for (ngx_uint_t i = 2; i < cf->args->nelts; i++) {
        if (parse_parameter(cf, conf, &args[i]) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }
    }
    return conf->name == NGX_CONF_UNSET ? finish_jwt_settings(cf, conf) : NGX_CONF_OK;
}

bool
sk_buyer_is_from_variable(const sk_loc_conf_t *location)
{
    return location->buyer != nullptr && location->buyer->name != NGX_CONF_UNSET;
}

bool
sk_buyer_finish_location(ngx_conf_t *cf, sk_loc_conf_t *location)
{
    const ngx_http_core_loc_conf_t *core =
        ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);

    if (location->buyer->origins.nelts > 0) {
        location->cors_origins = &location->buyer->origins;
    }
    /* With "satisfy any", a request that skipped auth_request could be denied by another check. */
    if (sk_buyer_is_from_variable(location) && core->satisfy == NGX_HTTP_SATISFY_ALL) {
        location->guest_loc_conf = sk_conf_copy_without_auth_request(cf);
        return location->guest_loc_conf != nullptr;
    }
    return true;
}
