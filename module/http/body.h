/* Reads a request body into `request->body`. */
#ifndef SK_MODULE_HTTP_BODY_H
#define SK_MODULE_HTTP_BODY_H

#include "module/http/context.h"

/* Reads up to the route's `body_max` bytes and runs `request->serve`, or sends an error. */
void sk_body_read(sk_request_t *request);

#endif
