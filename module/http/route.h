/* The description of a route. The table of routes is in router.c. */
#ifndef SK_MODULE_HTTP_ROUTE_H
#define SK_MODULE_HTTP_ROUTE_H

#include "module/config/settings.h"

#include "core/model/outcome.h"

typedef struct sk_request_s sk_request_t;
struct sk_cached_sale_s;

enum {
    SK_ROUTE_NEEDS_BUYER = 1 << 0,
    SK_ROUTE_PUBLIC_CACHE = 1 << 1, /* a successful response is the same for every client */
    SK_ROUTE_NO_SALE = 1 << 2,      /* `path` follows the location's prefix directly */
};

typedef struct sk_route_s {
    const char *name; /* in metrics, and in the routes= parameter of seckill_limit */
    sk_role_e role;   /* of the locations that serve it */
    const char *path; /* after "sales/SALE/"; null matches every path of the location */
    ngx_uint_t methods;
    unsigned flags;
    size_t body_max; /* in bytes; zero if the route reads no body */

    /* Responds or suspends the request. `cached_sale` is null unless the path names a sale. */
    void (*handle)(sk_request_t *request, struct sk_cached_sale_s *cached_sale);

    /* Optional. Returns the refusal that every buyer would get from `handle`, or SK_OK. */
    sk_outcome_e (*get_common_refusal)(const sk_request_t *request,
                                       const struct sk_cached_sale_s *cached_sale);
} sk_route_t;

#endif
