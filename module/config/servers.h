/* The directives seckill_redis and seckill_amqp. */
#ifndef SK_MODULE_CONFIG_SERVERS_H
#define SK_MODULE_CONFIG_SERVERS_H

#include "module/config/settings.h"

char *sk_parse_redis_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);
char *sk_parse_amqp_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf);

#endif
