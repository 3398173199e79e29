/* POST sales/SALE/token. */
#ifndef SK_MODULE_HANDLERS_TOKEN_H
#define SK_MODULE_HANDLERS_TOKEN_H

#include "module/http/context.h"
#include "module/sale_cache/sale_cache.h"

void sk_handle_token(sk_request_t *request, sk_cached_sale_t *cached_sale);
sk_outcome_e sk_token_get_common_refusal(const sk_request_t *request,
                                         const struct sk_cached_sale_s *cached_sale);
char *sk_parse_gate_key_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
