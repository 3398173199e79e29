/* Keeps other modules' directives from breaking the routes. */
#ifndef SK_MODULE_CONFIG_LOCATION_DEFAULTS_H
#define SK_MODULE_CONFIG_LOCATION_DEFAULTS_H

#include "module/config/settings.h"

/* Turns `expires` off in the location that is being merged, since the routes set Cache-Control. */
[[nodiscard]] bool sk_conf_disable_expires(ngx_conf_t *cf);

/*
 * Returns a copy of all modules' settings for the location that is being merged, with
 * `auth_request` off and every other access check unchanged. Null if allocation fails.
 */
[[nodiscard]] void **sk_conf_copy_without_auth_request(ngx_conf_t *cf);

#endif
