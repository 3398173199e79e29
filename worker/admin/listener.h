/* The admin server's listening socket. It speaks plain HTTP, so it must stay on this machine. */
#ifndef SK_WORKER_ADMIN_LISTENER_H
#define SK_WORKER_ADMIN_LISTENER_H

#include "worker/operations/error.h"

/*
 * Listens on "unix:PATH", or on a loopback address and port such as "127.0.0.1:9146" or
 * "[::1]:9146". Returns the socket, or -1 with `error` set.
 */
[[nodiscard]] int sk_admin_open_listener(const char *text, sk_error_t *error);

#endif
