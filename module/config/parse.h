/* Helpers for parsing directives. They allocate from the configuration's pool. */
#ifndef SK_MODULE_CONFIG_PARSE_H
#define SK_MODULE_CONFIG_PARSE_H

#include "module/config/settings.h"

#define SK_VARIABLE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Whether the parameter starts with `prefix`, such as "key=". The value ends in a NUL. */
bool sk_conf_match_parameter(ngx_str_t parameter, const char *prefix, ngx_str_t *value);

/* These log the error and return NGX_CONF_ERROR. `reason` may be null. */
char *sk_conf_report_invalid(ngx_conf_t *cf, const ngx_str_t *parameter, const char *reason);
char *sk_conf_report_missing(ngx_conf_t *cf, const char *what);

/* Compiles text that may hold variables. Null on failure. */
ngx_http_complex_value_t *sk_conf_compile_value(ngx_conf_t *cf, ngx_str_t *text);

/* The variable's index if the text is one variable and nothing else; otherwise NGX_CONF_UNSET. */
ngx_int_t sk_conf_get_variable_index(ngx_conf_t *cf, ngx_str_t text);

/* Zeroed memory, with a function that runs on it when the configuration is dropped. */
void *sk_conf_allocate(ngx_conf_t *cf, size_t size, ngx_pool_cleanup_pt release);
sk_keyring_t *sk_conf_create_keyring(ngx_conf_t *cf);

/*
 * Reads a key file into `secret`. sk_conf_release_secret erases it, and logs `error` unless null.
 */
bool sk_conf_read_secret(ngx_conf_t *cf, ngx_str_t path, sk_buf_t *secret);
char *sk_conf_release_secret(ngx_conf_t *cf, ngx_str_t path, sk_buf_t *secret, const char *error);

/* Reads a key file, and adds its content to `keyring` with `add`. */
char *sk_conf_load_key(ngx_conf_t *cf, ngx_str_t path, sk_keyring_t *keyring,
                       const char *(*add)(sk_keyring_t *, sk_text_t));

/* Installs the module's content handler in the current location. */
char *sk_conf_set_location_role(ngx_conf_t *cf, sk_loc_conf_t *conf, sk_role_e role);

#endif
