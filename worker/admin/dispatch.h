/* Takes one complete request through routing, authorization, its record and its handler. */
#ifndef SK_WORKER_ADMIN_DISPATCH_H
#define SK_WORKER_ADMIN_DISPATCH_H

#include "worker/admin/pool.h"
#include "worker/admin/request.h"

/* Queues the response. False if the connection must be closed instead. */
[[nodiscard]] bool sk_admin_dispatch_request(sk_admin_request_t *request, sk_admin_pool_t *pool);

#endif
