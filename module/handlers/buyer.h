/* GET buyer. */
#ifndef SK_MODULE_HANDLERS_BUYER_H
#define SK_MODULE_HANDLERS_BUYER_H

#include "module/sale_cache/sale_request.h"

void sk_handle_buyer(sk_request_t *request, sk_cached_sale_t *cached_sale);

#endif
