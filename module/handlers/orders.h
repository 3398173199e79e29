/* seckill_orders: an order and its buyer, for the shop's own servers. */
#ifndef SK_MODULE_HANDLERS_ORDERS_H
#define SK_MODULE_HANDLERS_ORDERS_H

#include "module/http/context.h"
#include "module/sale_cache/sale_cache.h"

void sk_handle_order_fetch(sk_request_t *request, sk_cached_sale_t *cached_sale);
void sk_handle_pay_url(sk_request_t *request, sk_cached_sale_t *cached_sale);
char *sk_parse_orders_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data);

#endif
