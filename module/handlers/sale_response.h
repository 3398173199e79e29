/* Responses about a sale or an order. Like those of http/response.h, they finalize the request. */
#ifndef SK_MODULE_HANDLERS_SALE_RESPONSE_H
#define SK_MODULE_HANDLERS_SALE_RESPONSE_H

#include "module/http/context.h"

#include "core/model/outcome.h"

/* A refusal. For SK_NOT_STARTED, Retry-After is the time until the sale starts. */
void sk_response_send_sale_refusal(sk_request_t *request, const sk_sale_t *sale,
                                   sk_outcome_e outcome);

/* Sends `order` for a successful outcome. Otherwise sends the refusal, without reading `order`. */
void sk_response_send_order(sk_request_t *request, sk_outcome_e outcome, const sk_order_t *order,
                            const sk_sale_t *sale);

/* The same, but a waiting order's `position` is read from Redis first, instead of being null. */
void sk_response_send_order_with_position(sk_request_t *request, sk_outcome_e outcome,
                                          const sk_order_t *order,
                                          struct sk_cached_sale_s *cached_sale);

#endif
