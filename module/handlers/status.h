/* GET sales and GET sales/SALE. */
#ifndef SK_MODULE_HANDLERS_STATUS_H
#define SK_MODULE_HANDLERS_STATUS_H

#include "module/http/context.h"
#include "module/sale_cache/sale_cache.h"

void sk_handle_status(sk_request_t *request, sk_cached_sale_t *cached_sale);

#endif
