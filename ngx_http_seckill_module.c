/*
 * The module's directives, and its hooks in nginx's life cycle. A request starts in
 * module/router.c.
 */
#include "module/config/settings.h"

#include "clients/net/clock.h"
#include "module/admission/buyer_config.h"
#include "module/admission/concurrency_limit.h"
#include "module/admission/origins.h"
#include "module/admission/rate_limit_config.h"
#include "module/admission/rate_limit_lease.h"
#include "module/backend/dispatch.h"
#include "module/config/location_defaults.h"
#include "module/config/parse.h"
#include "module/config/servers.h"
#include "module/handlers/metrics.h"
#include "module/handlers/orders.h"
#include "module/handlers/payments.h"
#include "module/handlers/token.h"
#include "module/http/suspend.h"
#include "module/router.h"
#include "module/sale_cache/order_watch.h"
#include "module/sale_cache/sale_cache.h"
#include "module/shared/zone.h"
#include "module/variables.h"

constexpr int TICK_MS = 20;
/* Applies to a module that reads the body first, such as mirror. */
constexpr off_t CLIENT_BODY_MAX = (off_t) 16 * 1024 * 1024;

#define IN_HTTP(name, arguments, set)                                                              \
    {ngx_string(name), NGX_HTTP_MAIN_CONF | (arguments), set, NGX_HTTP_MAIN_CONF_OFFSET, 0, nullptr}
#define IN_LOCATION(name, flags, set)                                                              \
    {ngx_string(name), NGX_HTTP_LOC_CONF | (flags), set, NGX_HTTP_LOC_CONF_OFFSET, 0, nullptr}
#define INHERITED (NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF)

static char *
parse_seckill_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    return sk_conf_set_location_role(cf, conf, SK_ROLE_SALES);
}

static ngx_command_t directives[] = {
    IN_HTTP("seckill_redis", NGX_CONF_TAKE1, sk_parse_redis_directive),
    IN_HTTP("seckill_amqp", NGX_CONF_TAKE1, sk_parse_amqp_directive),
    IN_HTTP("seckill_gate_key", NGX_CONF_TAKE12, sk_parse_gate_key_directive),
    IN_HTTP("seckill_window", NGX_CONF_TAKE123, sk_parse_window_directive),
    IN_HTTP("seckill_limit_zone", NGX_CONF_1MORE, sk_parse_limit_zone_directive),
    IN_LOCATION("seckill_limit", INHERITED | NGX_CONF_1MORE, sk_parse_limit_directive),
    IN_LOCATION("seckill_buyer", INHERITED | NGX_CONF_1MORE, sk_parse_buyer_directive),
    IN_LOCATION("seckill", NGX_CONF_NOARGS, parse_seckill_directive),
    IN_LOCATION("seckill_payments", NGX_CONF_1MORE, sk_parse_payments_directive),
    IN_LOCATION("seckill_orders", NGX_CONF_1MORE, sk_parse_orders_directive),
    IN_LOCATION("seckill_metrics", NGX_CONF_NOARGS, sk_parse_metrics_directive),
    ngx_null_command,
};

static ngx_event_t tick_timer;

static void *
create_main_conf(ngx_conf_t *cf)
{
    sk_main_conf_t *conf = ngx_pcalloc(cf->pool, sizeof(*conf));

    if (conf != nullptr) {
        conf->content_handler = sk_router_handle_request;
        conf->routes = sk_routes;
        conf->route_count = sk_route_count;
        conf->window_size = NGX_CONF_UNSET;
        conf->window_queue = SK_WINDOW_QUEUE;
        conf->window_timeout_ms = SK_WINDOW_TIMEOUT_MS;
    }
    return conf;
}

static char *
require_directive(ngx_conf_t *cf, const void *setting, const char *directive)
{
    if (setting == nullptr) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "seckill needs the \"%s\" directive", directive);
        return NGX_CONF_ERROR;
    }
    return NGX_CONF_OK;
}

static char *
init_main_conf(ngx_conf_t *cf, void *data)
{
    sk_main_conf_t *conf = data;

    ngx_conf_init_value(conf->window_size, SK_WINDOW_SIZE);
    if (!conf->is_enabled) {
        return NGX_CONF_OK;
    }
    if (sk_zone_declare(cf) != NGX_CONF_OK ||
        require_directive(cf, conf->redis, "seckill_redis") != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }
    return require_directive(cf, conf->amqp, "seckill_amqp");
}

static void *
create_loc_conf(ngx_conf_t *cf)
{
    return ngx_pcalloc(cf->pool, sizeof(sk_loc_conf_t));
}

static char *
merge_loc_conf(ngx_conf_t *cf, void *parent_data, void *data)
{
    const sk_main_conf_t *main_conf =
        ngx_http_conf_get_module_main_conf(cf, ngx_http_seckill_module);
    ngx_http_core_loc_conf_t *location =
        ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);
    const sk_loc_conf_t *parent = parent_data;
    sk_loc_conf_t *conf = data;

    if (conf->buyer == nullptr) {
        conf->buyer = parent->buyer;
    }
    if (conf->limits == nullptr) {
        conf->limits = parent->limits;
    }
    /* An "if" or "limit_except" block may run the handler of the location around it. */
    if (location->noname) {
        conf->role = parent->role;
        conf->keys = parent->keys;
        conf->provider = parent->provider;
        conf->provider_state = parent->provider_state;
        if (location->lmt_excpt && conf->role != SK_ROLE_NONE && location->handler == nullptr) {
            location->handler = sk_router_handle_request;
        }
    }
    /* The routes' own limits are smaller, and respond with a problem document. */
    if (conf->role != SK_ROLE_NONE) {
        location->client_max_body_size = CLIENT_BODY_MAX;
    }
    if (conf->role == SK_ROLE_SALES && conf->buyer == nullptr) {
        ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "location \"%V\" needs \"seckill_buyer\"",
                           &location->name);
        return NGX_CONF_ERROR;
    }
    if (conf->role == SK_ROLE_SALES &&
        require_directive(cf, main_conf->gate_keys, "seckill_gate_key") != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }
    if (conf->role != SK_ROLE_NONE && !sk_conf_disable_expires(cf)) {
        return NGX_CONF_ERROR;
    }
    if (conf->role == SK_ROLE_SALES && !sk_buyer_finish_location(cf, conf)) {
        return NGX_CONF_ERROR;
    }
    return sk_limits_finish_location(cf, conf);
}

static void
handle_tick(ngx_event_t *event)
{
    int64_t now_ms = sk_get_monotonic_ms();

    sk_slot->heartbeat_at_ms = now_ms;
    sk_backend_report_health();
    sk_sale_cache_handle_tick(now_ms);
    sk_jwks_handle_tick(now_ms);
    sk_order_watches_handle_tick(now_ms);
    ngx_add_timer(event, TICK_MS);
}

static ngx_int_t
init_process(ngx_cycle_t *cycle)
{
    const sk_main_conf_t *conf =
        ngx_http_cycle_get_module_main_conf(cycle, ngx_http_seckill_module);

    if (conf == nullptr || conf->zone == nullptr ||
        (ngx_process != NGX_PROCESS_WORKER && ngx_process != NGX_PROCESS_SINGLE)) {
        return NGX_OK;
    }
    sk_zone_attach(conf->zone);
    sk_sale_cache_start();
    sk_window_start(conf);
    sk_leases_start();
    sk_order_watches_start();
    sk_event_init(&tick_timer, handle_tick);
    tick_timer.cancelable = 1;
    ngx_add_timer(&tick_timer, 0);
    return sk_backend_start(cycle, conf);
}

static void
exit_process(ngx_cycle_t *cycle)
{
    if (sk_zone != nullptr) {
        sk_zone_detach();
        sk_backend_stop();
        sk_sale_cache_stop();
    }
}

static ngx_int_t
install_hooks(ngx_conf_t *cf)
{
    sk_cors_install_filter();
    return sk_router_install_phase_handler(cf);
}

static ngx_http_module_t context = {
    .preconfiguration = sk_variables_register,
    .postconfiguration = install_hooks,
    .create_main_conf = create_main_conf,
    .init_main_conf = init_main_conf,
    .create_loc_conf = create_loc_conf,
    .merge_loc_conf = merge_loc_conf,
};

ngx_module_t ngx_http_seckill_module = {
    NGX_MODULE_V1,
    &context,
    directives,
    NGX_HTTP_MODULE,
    nullptr, /* init master */
    nullptr, /* init module */
    init_process,
    nullptr, /* init thread */
    nullptr, /* exit thread */
    exit_process,
    nullptr, /* exit master */
    NGX_MODULE_V1_PADDING,
};
