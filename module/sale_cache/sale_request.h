/* What a request needs from the sale cache. */
#ifndef SK_MODULE_SALE_CACHE_SALE_REQUEST_H
#define SK_MODULE_SALE_CACHE_SALE_REQUEST_H

#include "module/backend/dispatch.h"
#include "module/sale_cache/sale_cache.h"

/* The wall-clock time by Redis's clock, so that all nodes open a sale together. */
int64_t sk_request_get_redis_time_ms(const sk_request_t *request);

/*
 * Call before a final refusal from the cache. Returns false if the cache is fresh enough for
 * `request`. Otherwise the request has been suspended, to be served again, or has got 503.
 */
[[nodiscard]] bool sk_request_await_cache_refresh(sk_request_t *request);

/* Sets the sale of the call's job. The call holds a reference to `cached_sale`. */
void sk_call_set_sale(sk_call_t *call, sk_cached_sale_t *cached_sale);

/* sk_call_create_for_request, followed by sk_call_set_sale. */
[[nodiscard]] sk_call_t *sk_call_create_for_sale(sk_request_t *request,
                                                 sk_cached_sale_t *cached_sale, sk_job_kind_e kind,
                                                 sk_call_callback_pt callback);

/* Creates and submits a lookup of the buyer's latest order. */
void sk_request_look_up_order(sk_request_t *request, sk_cached_sale_t *cached_sale,
                              sk_call_callback_pt callback);

#endif
