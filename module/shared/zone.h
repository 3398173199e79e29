/*
 * The shared memory of one nginx instance, which survives a reload. It holds only caches and
 * counters, and no event loop ever waits for another to access it:
 *
 * 1. Only the process that owns a slot writes it.
 *
 * 2. The snapshot is a seqlock. A writer tries `sk_zone_mutex` without waiting, and keeps
 * `snapshot_version` odd while it writes. A reader takes no lock, and discards its copy if the
 * version was odd or changed.
 */
#ifndef SK_MODULE_SHARED_ZONE_H
#define SK_MODULE_SHARED_ZONE_H

#include "module/config/settings.h"
#include "core/auth/signature_cache.h"
#include "module/shared/cache_snapshot.h"
#include "module/shared/counters.h"

#include <stdatomic.h>

/* Indexed like nginx's process table. A replacement process continues the counters. */
typedef struct {
    _Atomic int64_t heartbeat_at_ms;
    _Atomic int64_t in_flight;
    _Atomic int64_t waiting;
    _Atomic int64_t oldest_ticket; /* valid if `waiting` is nonzero */
    _Atomic bool is_broker_up;
    sk_counts_t counts;
} sk_slot_t;

typedef struct {
    _Atomic int64_t next_ticket;
    _Atomic size_t slot_count;
    sk_slot_t slots[NGX_MAX_PROCESSES];

    _Atomic int64_t refresh_due_at_ms;
    _Atomic uint64_t snapshot_version; /* odd while it is being written */
    int64_t snapshot_started_at_ms;
    _Atomic size_t snapshot_len;
    char snapshot[SK_CACHE_SNAPSHOT_MAX];

    sk_signature_cache_t signature_cache;
} sk_zone_t;

/* Set in a worker process by sk_zone_attach. */
extern sk_zone_t *sk_zone;
extern sk_slot_t *sk_slot;
extern ngx_shmtx_t *sk_zone_mutex;

char *sk_zone_declare(ngx_conf_t *cf);
void sk_zone_attach(ngx_shm_zone_t *zone);
void sk_zone_detach(void);

/* False for a process that was killed or stopped, since its heartbeat ends. */
static inline bool
sk_slot_is_active_within(const sk_slot_t *slot, int64_t now_ms, int64_t period_ms)
{
    return slot->heartbeat_at_ms != 0 && now_ms - slot->heartbeat_at_ms < period_ms;
}

#endif
