/* The table of routes, and the content handler. */
#ifndef SK_MODULE_ROUTER_H
#define SK_MODULE_ROUTER_H

#include "module/http/route.h"

extern const sk_route_t sk_routes[];
extern const size_t sk_route_count;

ngx_int_t sk_router_handle_request(ngx_http_request_t *r);

/* Adds the handler that runs before nginx's access phase. */
ngx_int_t sk_router_install_phase_handler(ngx_conf_t *cf);

#endif
