/* Reads the buyer from a JWT or a variable, and rejects cross-site requests. */
#include "module/admission/buyer_auth.h"

#include "core/auth/token_text.h"
#include "module/admission/buyer_config.h"
#include "module/admission/origins.h"
#include "module/http/response.h"
#include "module/shared/zone.h"

/* A browser sends one name several times if it has cookies for several paths or domains. */
constexpr size_t TOKENS_MAX = 3;

typedef struct {
    bool is_bearer;
    size_t count;
    sk_text_t tokens[TOKENS_MAX];
} credentials_t;

static void
add_cookie_tokens(credentials_t *credentials, sk_text_t header, sk_text_t name)
{
    while (header.len > 0 && credentials->count < TOKENS_MAX) {
        sk_text_t token = sk_token_unwrap(sk_cookie_find_next(&header, name));
        if (token.data != nullptr) {
            credentials->tokens[credentials->count++] = token;
        }
    }
}

/* Returns the bearer token, or else the cookies of the configured name. */
static credentials_t
find_credentials(const sk_request_t *request, const sk_buyer_conf_t *conf)
{
    sk_text_t bearer = sk_token_unwrap(sk_request_get_bearer_token(request));
    credentials_t credentials = {};

    if (bearer.data != nullptr) {
        return (credentials_t){.is_bearer = true, .count = 1, .tokens = {bearer}};
    }
    for (ngx_list_part_t *part = &request->r->headers_in.headers.part;
         part != nullptr && conf->cookie.data != nullptr; part = part->next) {
        const ngx_table_elt_t *headers = part->elts;
        for (ngx_uint_t i = 0; i < part->nelts; i++) {
            if (sk_text_equals_ignoring_case(sk_text_from_ngx_str(headers[i].key),
                                             sk_text_from_string("cookie"))) {
                add_cookie_tokens(&credentials, sk_text_from_ngx_str(headers[i].value),
                                  conf->cookie);
            }
        }
    }
    return credentials;
}

static const char *
read_buyer_from_variable(sk_request_t *request, const sk_buyer_conf_t *conf)
{
    sk_text_t name = sk_request_get_variable(request, conf->name);

    if (name.len == 0) {
        return "nobody is logged in";
    }
    if (!sk_text_copy_plain(request->buyer, sizeof(request->buyer), name)) {
        return "a buyer's id must be UTF-8 text of up to 128 bytes without control characters";
    }
    return nullptr;
}

/* Uses the first token that is valid. */
static const char *
read_buyer_from_jwt(sk_request_t *request, sk_buyer_conf_t *conf, const credentials_t *credentials)
{
    const ngx_time_t *now = ngx_timeofday();
    int64_t now_ms = (int64_t) now->sec * 1000 + (int64_t) now->msec;
    const char *error = "nobody is logged in";

    if (conf->jwks.zone != nullptr) {
        sk_jwks_sync(&conf->jwks);
    }
    conf->jwt.cache = sk_zone == nullptr ? nullptr : &sk_zone->signature_cache;
    request->is_jwt_key_unknown = false;
    for (size_t i = 0; i < credentials->count; i++) {
        error = sk_jwt_verify(&conf->jwt, credentials->tokens[i], now_ms, request->buyer);
        if (error == nullptr) {
            request->verified_jwt = credentials->tokens[i];
            request->is_jwt_key_unknown = false;
            return nullptr;
        }
        request->is_jwt_key_unknown |= conf->jwt.is_key_unknown && conf->jwks.zone != nullptr;
    }
    /* The next verification overwrites the message, and this request may be suspended first. */
    ngx_str_t message = {strlen(error) + 1, (u_char *) error};
    const char *copy = (const char *) ngx_pstrdup(request->r->pool, &message);
    return copy != nullptr ? copy : "the JWT is invalid";
}

const char *
sk_buyer_identify(sk_request_t *request)
{
    const sk_loc_conf_t *location =
        ngx_http_get_module_loc_conf(request->r, ngx_http_seckill_module);
    sk_buyer_conf_t *conf = location->buyer;

    if (request->is_jwt_checked || conf == nullptr) {
        return request->buyer_error;
    }
    credentials_t credentials = find_credentials(request, conf);
    request->buyer[0] = '\0';
    request->verified_jwt = (sk_text_t){};
    /* A variable is read each time, since auth_request may set it only later. */
    request->is_jwt_checked = conf->name == NGX_CONF_UNSET;
    request->buyer_error = request->is_jwt_checked
                               ? read_buyer_from_jwt(request, conf, &credentials)
                               : read_buyer_from_variable(request, conf);

    /* Any login but a bearer token may have been sent by the browser itself. */
    bool is_state_changing = request->r->method & (NGX_HTTP_POST | NGX_HTTP_DELETE);
    if (request->buyer_error == nullptr && is_state_changing && !credentials.is_bearer &&
        sk_request_is_cross_site(request, &conf->origins)) {
        request->buyer_error = "a cookie does not count on a cross-site request";
    }
    return request->buyer_error;
}

bool
sk_buyer_require(sk_request_t *request)
{
    sk_buyer_conf_t *conf = request->conf->buyer;
    const char *error = sk_buyer_identify(request);

    if (error == nullptr) {
        return true;
    }
    if (!request->is_jwt_key_unknown) {
        sk_response_send_problem(request, SK_UNAUTHORIZED, error);
        return false;
    }
    request->is_jwt_checked = false;
    if (sk_jwks_await_refresh(&conf->jwks, request)) {
        return false;
    }
    request->is_jwt_checked = true;
    if (conf->jwt.keys.count == 0) {
        sk_response_send_problem(request, SK_UNAVAILABLE,
                                 "the login provider's keys have not been fetched yet");
    } else {
        sk_response_send_problem(request, SK_UNAUTHORIZED, error);
    }
    return false;
}

bool
sk_buyer_needs_public_key_check(const sk_request_t *request)
{
    const sk_buyer_conf_t *conf = request->conf->buyer;

    return !request->is_jwt_checked &&
           (conf->jwks.zone != nullptr || sk_jwt_has_public_key(&conf->jwt)) &&
           find_credentials(request, conf).count > 0;
}
