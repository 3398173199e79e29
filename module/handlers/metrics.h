/* seckill_metrics. */
#ifndef SK_MODULE_HANDLERS_METRICS_H
#define SK_MODULE_HANDLERS_METRICS_H

#include "module/http/context.h"
#include "module/sale_cache/sale_cache.h"

void sk_handle_metrics(sk_request_t *request, sk_cached_sale_t *cached_sale);
char *sk_parse_metrics_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
