/*
 * Each sk_response_send function sends the response and finalizes the request, which may free it:
 * the caller must not access the request afterwards.
 */
#ifndef SK_MODULE_HTTP_RESPONSE_H
#define SK_MODULE_HTTP_RESPONSE_H

#include "module/http/context.h"

#include "core/model/outcome.h"

#define SK_JSON_TYPE "application/json"
#define SK_PROBLEM_TYPE "application/problem+json"

/* Adds a response header. `name` and `value` must last as long as the request. */
[[nodiscard]] bool sk_response_add_header(ngx_http_request_t *r, const char *name, sk_text_t value);

/* Sends a problem document. `detail` may be null. */
void sk_response_send_problem(sk_request_t *request, sk_outcome_e outcome, const char *detail);

/* A refusal whose Retry-After is at least `wait_ms`. */
void sk_response_send_retry_after(sk_request_t *request, sk_outcome_e outcome,
                                  int64_t retry_after_ms);

/*
 * Sends any outcome in the format of the location's payment provider. In such a location, problems
 * take this path too.
 */
void sk_response_send_to_provider(sk_request_t *request, sk_outcome_e outcome, const char *detail,
                                  int64_t retry_after_ms);

/* Copies `body` into the request's pool, and frees it. */
void sk_response_send_buffer(sk_request_t *request, sk_outcome_e outcome, const char *type,
                             sk_buf_t *body);

/* Makes no copy: the body must last as long as the request. */
void sk_response_send_text(sk_request_t *request, sk_outcome_e outcome, const char *type,
                           sk_text_t body);

#endif
