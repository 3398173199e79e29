/* GET sales/SALE/order, with long polling. */
#ifndef SK_MODULE_HANDLERS_POLL_H
#define SK_MODULE_HANDLERS_POLL_H

#include "module/http/context.h"
#include "module/sale_cache/sale_cache.h"

void sk_handle_poll(sk_request_t *request, sk_cached_sale_t *cached_sale);

#endif
