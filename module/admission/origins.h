/* The origins that may use a browser's login: the cross-site check, and CORS. */
#ifndef SK_MODULE_ADMISSION_ORIGINS_H
#define SK_MODULE_ADMISSION_ORIGINS_H

#include "module/http/context.h"

/* Adds `origin`, the value of the directive's `parameter`, to an array of ngx_str_t. */
char *sk_origins_add(ngx_conf_t *cf, ngx_array_t *origins, ngx_str_t *parameter, ngx_str_t origin);

/* Whether a browser made `request` for a page that is neither this site's nor in `origins`. */
bool sk_request_is_cross_site(const sk_request_t *request, const ngx_array_t *origins);

/* Whether `request` is a CORS preflight from one of its location's origins. */
bool sk_request_is_allowed_preflight(const sk_request_t *request);

/* Installs the header filter that adds the CORS headers, to nginx's own error responses too. */
void sk_cors_install_filter(void);

#endif
