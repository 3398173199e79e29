/*
 * `seckill admin`: an HTTP server on libmicrohttpd, with one thread for each connection, so that a
 * handler may block and a slow client delays only itself.
 */
#ifndef SK_WORKER_ADMIN_SERVER_H
#define SK_WORKER_ADMIN_SERVER_H

#include "worker/operations/operation.h"

/* Serves `address` until SIGTERM or SIGINT, then finishes the running requests. */
[[nodiscard]] bool sk_admin_serve(const char *address, const sk_settings_t *settings,
                                  sk_error_t *error);

#endif
