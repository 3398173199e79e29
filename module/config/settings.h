/*
 * The parsed configuration. The configuration's pool owns it, and the threads read only the two
 * addresses.
 */
#ifndef SK_MODULE_CONFIG_SETTINGS_H
#define SK_MODULE_CONFIG_SETTINGS_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include "clients/net/address.h"
#include "core/base/mac.h"
#include "core/providers/provider.h"

typedef struct {
    sk_address_t *redis;
    sk_address_t *amqp;
    sk_keyring_t *gate_keys;
    ngx_int_t window_size;
    ngx_int_t window_queue;
    ngx_int_t window_timeout_ms;
    bool is_enabled; /* some location has a role */
    ngx_http_handler_pt content_handler;
    const struct sk_route_s *routes;
    size_t route_count;
    struct sk_jwks_source_s *jwks_sources; /* a linked list */
    ngx_shm_zone_t *zone;                  /* null unless `is_enabled` */
} sk_main_conf_t;

typedef enum {
    SK_ROLE_NONE,
    SK_ROLE_SALES,
    SK_ROLE_PAYMENTS,
    SK_ROLE_ORDERS,
    SK_ROLE_METRICS
} sk_role_e;

typedef struct {
    sk_role_e role;
    struct sk_buyer_conf_s *buyer;
    const ngx_array_t *cors_origins; /* null if the location sends no CORS headers */
    ngx_array_t *limits;             /* Null inherits; "off" is an empty array */
    size_t limit_count;
    size_t early_limit_count; /* the leading limits, which run before nginx's access phase */
    void **guest_loc_conf;    /* all modules' settings for routes without login; null: no change */

    sk_keyring_t *keys;            /* of seckill_orders */
    const sk_provider_t *provider; /* of seckill_orders */
    void *provider_state;
} sk_loc_conf_t;

extern ngx_module_t ngx_http_seckill_module;

static inline sk_text_t
sk_text_from_ngx_str(ngx_str_t string)
{
    return (sk_text_t){(const char *) string.data, string.len};
}

static inline ngx_str_t
sk_text_to_ngx_str(sk_text_t text)
{
    return (ngx_str_t){text.len, (u_char *) text.data};
}

#endif
