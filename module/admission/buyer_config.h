/* The directive seckill_buyer. The configuration's pool owns its settings and keys. */
#ifndef SK_MODULE_ADMISSION_BUYER_CONFIG_H
#define SK_MODULE_ADMISSION_BUYER_CONFIG_H

#include "module/admission/jwks_source.h"

typedef struct sk_buyer_conf_s {
    sk_jwt_t jwt;
    sk_jwks_source_t jwks;
    sk_text_t cookie; /* its name, or absent */
    ngx_int_t name;   /* the index of the variable that replaces a JWT, or NGX_CONF_UNSET */
    ngx_array_t origins;
} sk_buyer_conf_t;

char *sk_parse_buyer_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data);

/* Whether the buyer comes from a variable, which may be set as late as the access phase. */
bool sk_buyer_is_from_variable(const sk_loc_conf_t *location);

/* Derives the settings that follow from seckill_buyer, for a merged location of the buyers' API. */
[[nodiscard]] bool sk_buyer_finish_location(ngx_conf_t *cf, sk_loc_conf_t *location);

#endif
