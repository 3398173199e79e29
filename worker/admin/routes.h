/* The admin API's route table. */
#ifndef SK_WORKER_ADMIN_ROUTES_H
#define SK_WORKER_ADMIN_ROUTES_H

#include "worker/admin/request.h"

typedef enum {
    SK_ROUTE_SLOW = 1 << 0,        /* it may scan a sale's orders or wait for a worker */
    SK_ROUTE_PRIVATE_BODY = 1 << 1 /* the body may hold a buyer's id or a secret */
} sk_admin_route_flag_e;

typedef struct {
    const char *method; /* any other than GET needs a write key, and is recorded */
    /* "*" matches one segment, and "+" everything up to the literal end of the pattern. */
    const char *pattern;
    sk_admin_handler_f *handler;
    unsigned flags;
    const char *query_names[6];
} sk_admin_route_t;

/*
 * Returns the request's route and fills in its path parameters. If there is none, returns null and
 * appends the methods that its path does have to `allow`.
 */
const sk_admin_route_t *sk_admin_find_route(sk_admin_request_t *request, sk_buf_t *allow);

#endif
