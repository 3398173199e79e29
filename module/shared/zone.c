/*
 * Creates the shared memory zone, and assigns each worker process its slot. nginx owns the mapping.
 */
#include "module/shared/zone.h"

#include "clients/net/clock.h"

sk_zone_t *sk_zone;
sk_slot_t *sk_slot;
ngx_shmtx_t *sk_zone_mutex;

static ngx_int_t
init_zone(ngx_shm_zone_t *zone, void *previous_data)
{
    /* A fresh mapping is zero already, and costs no memory until it is touched. */
    zone->data = previous_data != nullptr
                     ? previous_data
                     : ngx_slab_alloc((ngx_slab_pool_t *) zone->shm.addr, sizeof(sk_zone_t));
    return zone->data == nullptr ? NGX_ERROR : NGX_OK;
}

char *
sk_zone_declare(ngx_conf_t *cf)
{
    sk_main_conf_t *main_conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_seckill_module);
    /* Cannot collide with the name of a rate limit zone, which contains no colon. */
    static ngx_str_t name = ngx_string("seckill:state");
    size_t size = sizeof(sk_zone_t) + sizeof(sk_zone_t) / 64 + 8 * ngx_pagesize;

    main_conf->zone = ngx_shared_memory_add(cf, &name, size, &ngx_http_seckill_module);
    if (main_conf->zone == nullptr) {
        return NGX_CONF_ERROR;
    }
    main_conf->zone->init = init_zone;
    return NGX_CONF_OK;
}

void
sk_zone_attach(ngx_shm_zone_t *zone)
{
    size_t required_count = (size_t) ngx_process_slot + 1;

    sk_zone = zone->data;
    sk_zone_mutex = &((ngx_slab_pool_t *) zone->shm.addr)->mutex;
    sk_slot = &sk_zone->slots[ngx_process_slot];
    sk_slot->in_flight = 0;
    sk_slot->waiting = 0;
    sk_slot->is_broker_up = false;
    sk_slot->heartbeat_at_ms = sk_get_monotonic_ms();
    for (size_t count = sk_zone->slot_count; count < required_count;) {
        atomic_compare_exchange_weak(&sk_zone->slot_count, &count, required_count);
    }
}

void
sk_zone_detach(void)
{
    sk_slot->heartbeat_at_ms = 0;
}
