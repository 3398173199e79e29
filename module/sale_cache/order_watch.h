/* Suspends long polls, and resumes each when its buyer's order may have changed. */
#ifndef SK_MODULE_SALE_CACHE_ORDER_WATCH_H
#define SK_MODULE_SALE_CACHE_ORDER_WATCH_H

#include "module/http/context.h"

void sk_order_watches_start(void);

/*
 * Suspends `request`, whose buyer's order was read at change log number `applied` of the sale's
 * epoch. It is served again after a later change, or after `timeout_ms`. On failure, sends a
 * response and returns false.
 */
[[nodiscard]] bool sk_order_watch_suspend(sk_request_t *request, const sk_sale_t *sale,
                                          int64_t applied, int64_t timeout_ms);

/* Starts a change scan for each watched sale whose change log has advanced. */
void sk_order_watches_handle_tick(int64_t now_ms);

#endif
