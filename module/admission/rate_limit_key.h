/* The key of a rate limit: what it depends on, and its value for a request. */
#ifndef SK_MODULE_ADMISSION_RATE_LIMIT_KEY_H
#define SK_MODULE_ADMISSION_RATE_LIMIT_KEY_H

#include "module/http/context.h"

/* The inputs of a key. A constant has none. */
enum {
    SK_KEY_USES_CLIENT = 1 << 0, /* the address, a header, a cookie or a query parameter */
    SK_KEY_USES_BUYER = 1 << 1,
    SK_KEY_USES_OTHER = 1 << 2, /* a variable that may get its value in the access phase */
};

typedef struct {
    ngx_http_complex_value_t *value;
    ngx_int_t variable; /* if the key is one variable, its index; otherwise NGX_CONF_UNSET */
    unsigned inputs;
} sk_limit_key_t;

[[nodiscard]] bool sk_limit_key_compile(ngx_conf_t *cf, ngx_str_t *text, sk_limit_key_t *key);

/*
 * Returns the key's value, which lasts as long as `request` and may be empty. An IPv6 address
 * counts as its /64 network. On a route without login, a guest's address replaces the buyer.
 */
sk_text_t sk_limit_key_evaluate(const sk_limit_key_t *key, sk_request_t *request);

#endif
