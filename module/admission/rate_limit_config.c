/*
 * Parses the rate limit directives. The configuration's pool owns the settings, and nginx owns the
 * zones, which survive a reload.
 */
#include "module/admission/rate_limit_config.h"

#include <openssl/rand.h>

#include "module/admission/buyer_config.h"
#include "module/admission/rate_limit.h"
#include "module/config/parse.h"
#include "core/base/text.h"

constexpr int NODES_MAX = 1000;
constexpr int CACHE_LINE = 64;

static ngx_int_t
init_zone(ngx_shm_zone_t *shared, void *previous_data)
{
    sk_limit_zone_t *zone = shared->data;
    ngx_slab_pool_t *pool = (ngx_slab_pool_t *) shared->shm.addr;

    if (previous_data != nullptr) {
        zone->buckets = ((sk_limit_zone_t *) previous_data)->buckets;
        return NGX_OK;
    }
    size_t size = pool->pfree * ngx_pagesize;
    char *memory = ngx_slab_alloc(pool, size);
    if (memory == nullptr) {
        return NGX_ERROR;
    }
    zone->buckets = (sk_bucket_table_t *) memory;
    zone->buckets->buckets = (sk_bucket_t *) (memory + CACHE_LINE);
    zone->buckets->set_count = (size - CACHE_LINE) / (SK_BUCKET_WAYS * sizeof(sk_bucket_t));
    return RAND_bytes((u_char *) &zone->buckets->seed, sizeof(uint64_t)) == 1 ? NGX_OK : NGX_ERROR;
}

static bool
parse_rate(ngx_str_t value, sk_limit_zone_t *zone)
{
    sk_text_t unit = sk_text_from_ngx_str(value);
    sk_text_t count = sk_text_split(&unit, 'r');

    zone->period_s = sk_text_equals_string(unit, "/s")   ? 1
                     : sk_text_equals_string(unit, "/m") ? 60
                                                         : 0;
    return zone->period_s != 0 && sk_text_parse_number(count, SK_RATE_MAX, &zone->count) &&
           zone->count > 0;
}

static bool
parse_name_and_size(ngx_str_t value, sk_limit_zone_t *zone, ssize_t *size)
{
    sk_text_t rest = sk_text_from_ngx_str(value);

    zone->name = sk_text_to_ngx_str(sk_text_split(&rest, ':'));
    value = sk_text_to_ngx_str(rest);
    *size = rest.len == 0 ? NGX_ERROR : ngx_parse_size(&value);
    return zone->name.len > 0 && *size >= (ssize_t) (8 * ngx_pagesize);
}

static char *
parse_zone_parameter(ngx_conf_t *cf, ngx_str_t *parameter, sk_limit_zone_t *zone, ssize_t *size)
{
    const char *reason = "expected zone=, rate= or cluster=";
    ngx_str_t value;
    bool is_valid = false;

    if (sk_conf_match_parameter(*parameter, "zone=", &value)) {
        reason = "expected zone=NAME:SIZE, with at least eight pages (32k)";
        is_valid = parse_name_and_size(value, zone, size);
    } else if (sk_conf_match_parameter(*parameter, "rate=", &value)) {
        reason = "expected a rate such as 10r/s or 30r/m";
        is_valid = parse_rate(value, zone);
    } else if (sk_conf_match_parameter(*parameter, "cluster=", &value)) {
        reason = "expected the number of nginx nodes, from 1 to 1000";
        zone->node_count = ngx_atoi(value.data, value.len);
        is_valid = zone->node_count >= 1 && zone->node_count <= NODES_MAX;
    }
    return is_valid ? NGX_CONF_OK : sk_conf_report_invalid(cf, parameter, reason);
}

char *
sk_parse_limit_zone_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *conf)
{
    ngx_str_t *args = cf->args->elts;
    sk_limit_zone_t *zone = ngx_pcalloc(cf->pool, sizeof(*zone));
    ssize_t size = 0;

    if (zone == nullptr || !sk_limit_key_compile(cf, &args[1], &zone->key)) {
        return NGX_CONF_ERROR;
    }
    for (ngx_uint_t i = 2; i < cf->args->nelts; i++) {
        if (parse_zone_parameter(cf, &args[i], zone, &size) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }
    }
    if (size == 0 || zone->count == 0) {
        return sk_conf_report_missing(cf, "a key, zone=NAME:SIZE and rate=RATE");
    }
    ngx_shm_zone_t *shared =
        ngx_shared_memory_add(cf, &zone->name, (size_t) size, &ngx_http_seckill_module);
    if (shared == nullptr) {
        return NGX_CONF_ERROR;
    }
    if (shared->data != nullptr) {
        return sk_conf_report_invalid(cf, &zone->name, "this zone is declared twice");
    }
    shared->init = init_zone;
    shared->data = zone;
    return NGX_CONF_OK;
}

/* The mask of the routes with `role`, or if `name` is present, of the route with that name. */
static unsigned
get_route_mask(ngx_conf_t *cf, sk_role_e role, sk_text_t name)
{
    const sk_main_conf_t *conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_seckill_module);
    unsigned mask = 0;

    for (size_t i = 0; i < conf->route_count; i++) {
        const sk_route_t *route = &conf->routes[i];
        if (route->handle != nullptr &&
            (name.data != nullptr ? sk_text_equals_string(name, route->name)
                                  : route->role == role)) {
            mask |= 1U << i;
        }
    }
    return mask;
}

/* Returns zero if a name in the comma-separated `value` is unknown. */
static unsigned
parse_routes(ngx_conf_t *cf, ngx_str_t value)
{
    unsigned mask = 0;

    for (sk_text_t rest = sk_text_from_ngx_str(value); rest.len > 0;) {
        unsigned route_bit = get_route_mask(cf, SK_ROLE_NONE, sk_text_split(&rest, ','));
        if (route_bit == 0) {
            return 0;
        }
        mask |= route_bit;
    }
    return mask;
}

static char *
parse_limit_parameter(ngx_conf_t *cf, ngx_str_t *parameter, sk_limit_t *limit)
{
    const char *reason = "expected zone=, burst=, routes= or dry_run";
    ngx_str_t value;
    bool is_valid = false;

    if (sk_conf_match_parameter(*parameter, "zone=", &value) &&
        ngx_strchr(value.data, ':') == nullptr) {
        limit->shared = ngx_shared_memory_add(cf, &value, 0, &ngx_http_seckill_module);
        is_valid = limit->shared != nullptr;
    } else if (sk_conf_match_parameter(*parameter, "burst=", &value)) {
        reason = "the burst is the size of the bucket, from 1";
        is_valid = sk_text_parse_number(sk_text_from_ngx_str(value), SK_RATE_MAX, &limit->burst) &&
                   limit->burst > 0;
    } else if (sk_conf_match_parameter(*parameter, "routes=", &value)) {
        reason = "the routes are status, token, order, poll, cancel, qr, buyer, payments, orders "
                 "and metrics";
        limit->route_mask = parse_routes(cf, value);
        is_valid = limit->route_mask != 0;
    } else if (ngx_strcmp(parameter->data, "dry_run") == 0) {
        is_valid = limit->is_dry_run = true;
    }
    return is_valid ? NGX_CONF_OK : sk_conf_report_invalid(cf, parameter, reason);
}

static char *
add_limit(ngx_conf_t *cf, ngx_array_t *limits, const sk_limit_t *limit)
{
    for (ngx_uint_t i = 0; i < limits->nelts; i++) {
        const sk_limit_t *other = &((sk_limit_t *) limits->elts)[i];
        if (other->shared == limit->shared && (other->route_mask & limit->route_mask)) {
            return sk_conf_report_invalid(cf, &limit->shared->shm.name,
                                          "a route would spend from it twice");
        }
    }
    if (limits->nelts == SK_LIMITS_MAX) {
        return "can be given 16 times at most";
    }
    sk_limit_t *slot = ngx_array_push(limits);
    if (slot == nullptr) {
        return NGX_CONF_ERROR;
    }
    *slot = *limit;
    return NGX_CONF_OK;
}

char *
sk_parse_limit_directive(ngx_conf_t *cf, ngx_command_t *cmd, void *data)
{
    sk_loc_conf_t *conf = data;
    ngx_str_t *args = cf->args->elts;
    bool is_off = cf->args->nelts == 2 && ngx_strcmp(args[1].data, "off") == 0;
    /* Payment notifications are never limited by a directive that they merely inherit. */
    sk_limit_t limit = {.route_mask = get_route_mask(cf, SK_ROLE_SALES, (sk_text_t){})};

    if (conf->limits != nullptr && (is_off || conf->limits->nelts == 0)) {
        return "cannot be both \"off\" and set";
    }
    if (conf->limits == nullptr) {
        conf->limits = ngx_array_create(cf->pool, 4, sizeof(sk_limit_t));
    }
    if (conf->limits == nullptr || is_off) {
        return conf->limits == nullptr ? NGX_CONF_ERROR : NGX_CONF_OK;
    }
    for (ngx_uint_t i = 1; i < cf->args->nelts; i++) {
        if (parse_limit_parameter(cf, &args[i], &limit) != NGX_CONF_OK) {
            return NGX_CONF_ERROR;
        }
    }
    if (limit.shared == nullptr) {
        return sk_conf_report_missing(cf, "zone=NAME");
    }
    return add_limit(cf, conf->limits, &limit);
}

static char *
compute_rates(ngx_conf_t *cf, ngx_array_t *limits)
{
    for (ngx_uint_t i = 0; i < limits->nelts; i++) {
        sk_limit_t *limit = &((sk_limit_t *) limits->elts)[i];
        sk_limit_zone_t *zone = limit->shared->data;

        if (zone == nullptr) {
            ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "no \"seckill_limit_zone\" declares \"%V\"",
                               &limit->shared->shm.name);
            return NGX_CONF_ERROR;
        }
        uint64_t burst = limit->burst != 0 ? limit->burst : (zone->count - 1) / zone->period_s + 1;
        if (!sk_rate_init(zone->count, zone->period_s, burst, &limit->rate)) {
            ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                               "\"burst=%uL\" takes over a year to refill in zone \"%V\"", burst,
                               &zone->name);
            return NGX_CONF_ERROR;
        }
        int64_t burst_ns =
            sk_rate_get_node_share(limit->rate, ngx_max(zone->node_count, 1)).burst_ns;
        zone->largest_burst_ns = ngx_max(zone->largest_burst_ns, burst_ns);
    }
    return NGX_CONF_OK;
}

static unsigned
get_key_inputs(const sk_limit_t *limit)
{
    return ((const sk_limit_zone_t *) limit->shared->data)->key.inputs;
}

/* Limits by client come first, so that a flood is refused before any login is checked. */
static void
move_client_limits_to_front(sk_limit_t *limits, size_t count)
{
    for (size_t i = 0, moved_count = 0; i < count; i++) {
        sk_limit_t limit = limits[i];
        if (get_key_inputs(&limit) == SK_KEY_USES_CLIENT) {
            ngx_memmove(&limits[moved_count + 1], &limits[moved_count],
                        (i - moved_count) * sizeof(limit));
            limits[moved_count++] = limit;
        }
    }
}

char *
sk_limits_finish_location(ngx_conf_t *cf, sk_loc_conf_t *location)
{
    unsigned late_inputs =
        SK_KEY_USES_OTHER | (sk_buyer_is_from_variable(location) ? SK_KEY_USES_BUYER : 0);

    if (location->limits == nullptr) {
        return NGX_CONF_OK;
    }
    if (compute_rates(cf, location->limits) != NGX_CONF_OK) {
        return NGX_CONF_ERROR;
    }
    sk_limit_t *limits = location->limits->elts;
    location->limit_count = location->limits->nelts;
    move_client_limits_to_front(limits, location->limit_count);
    while (location->early_limit_count < location->limit_count &&
           !(get_key_inputs(&limits[location->early_limit_count]) & late_inputs)) {
        location->early_limit_count++;
    }
    return NGX_CONF_OK;
}
