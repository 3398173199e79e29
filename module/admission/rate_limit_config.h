/* The directives seckill_limit_zone and seckill_limit. */
#ifndef SK_MODULE_ADMISSION_RATE_LIMIT_CONFIG_H
#define SK_MODULE_ADMISSION_RATE_LIMIT_CONFIG_H

#include "module/config/settings.h"

char *sk_parse_limit_zone_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sk_parse_limit_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data);

/* Computes the rates and the order of a merged location's limits, once every zone is declared. */
char *sk_limits_finish_location(ngx_conf_t *cf, sk_loc_conf_t *location);

#endif
