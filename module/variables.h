/* The $seckill_* variables. */
#ifndef SK_MODULE_VARIABLES_H
#define SK_MODULE_VARIABLES_H

#include "module/config/settings.h"

ngx_int_t sk_variables_register(ngx_conf_t *cf);

#endif
