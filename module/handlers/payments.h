/* seckill_payments. */
#ifndef SK_MODULE_HANDLERS_PAYMENTS_H
#define SK_MODULE_HANDLERS_PAYMENTS_H

#include "module/http/context.h"
#include "module/sale_cache/sale_cache.h"

void sk_handle_payment(sk_request_t *request, sk_cached_sale_t *cached_sale);
char *sk_parse_payments_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data);

#endif
