/* GET sales/SALE/order/qr.svg. */
#ifndef SK_MODULE_HANDLERS_QR_H
#define SK_MODULE_HANDLERS_QR_H

#include "module/http/context.h"
#include "module/sale_cache/sale_cache.h"

void sk_handle_qr(sk_request_t *request, sk_cached_sale_t *cached_sale);

#endif
