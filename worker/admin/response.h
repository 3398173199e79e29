/* Responses of the admin API. Errors are RFC 9457 problem documents. */
#ifndef SK_WORKER_ADMIN_RESPONSE_H
#define SK_WORKER_ADMIN_RESPONSE_H

#include "worker/admin/request.h"

/* Replaces the response with a problem document that has no field. */
[[gnu::format(printf, 4, 5)]]
void sk_admin_set_problem(sk_admin_request_t *request, unsigned status, const char *code,
                          const char *detail_format, ...);

/* Replaces the response with the problem document for the operation's error. */
void sk_admin_set_operation_problem(sk_admin_request_t *request);

/* Hands the response to libmicrohttpd, and frees it. `allow` is a 405's Allow header. */
[[nodiscard]] bool sk_admin_send_response(sk_admin_request_t *request, const char *allow);

#endif
