/*
 * This process's view of every sale, decoded from the snapshot in shared memory. The cache owns the
 * sales; a call holds a reference while a thread reads its sale. Event loop only.
 */
#ifndef SK_MODULE_SALE_CACHE_SALE_CACHE_H
#define SK_MODULE_SALE_CACHE_SALE_CACHE_H

#include "core/model/outcome.h"
#include "module/shared/cache_snapshot.h"

/* The maximum age of the data on which a buyer is told "sold out". */
constexpr int SK_CACHE_FRESH_MS = 250;

typedef struct sk_cached_sale_s {
    size_t reference_count;
    sk_buf_t record; /* empty if it has never been read, or has another version */
    bool is_available;
    int64_t applied;
    uint64_t used_gate_slots;

    /* Only the elements for the sale's items are written, so the rest costs no memory. */
    sk_sale_t sale; /* immutable: a new record creates a new cached sale */
    sk_item_index_t item_index;
    sk_counters_t counters;
} sk_cached_sale_t;

typedef struct {
    uint64_t version;
    sk_cache_header_t header;
    size_t count;
    sk_cached_sale_t **sales; /* sorted by name */
} sk_sale_cache_t;

extern sk_sale_cache_t sk_sale_cache;

void sk_sale_cache_start(void);
void sk_sale_cache_stop(void);

/* Loads a newer snapshot, if any, which frees each replaced sale that no call references. */
void sk_sale_cache_sync(void);

/* Starts a refresh if one is due and no other process has started it. */
void sk_sale_cache_handle_tick(int64_t now_ms);

/* Returns SK_OK, SK_NO_SUCH_SALE or SK_UNAVAILABLE. `cached_sale` is set if the sale is known. */
sk_outcome_e sk_sale_cache_find_by_name(sk_text_t name, int64_t now_ms,
                                        sk_cached_sale_t **cached_sale);
sk_outcome_e sk_sale_cache_find_by_number(uint32_t number, int64_t now_ms,
                                          sk_cached_sale_t **cached_sale);

/* Whether it is recent enough, at that monotonic time, to say "sold out" or "no such sale". */
bool sk_sale_cache_is_fresh(int64_t now_ms);
bool sk_sale_cache_is_redis_up(int64_t now_ms);

void sk_cached_sale_release(sk_cached_sale_t *cached_sale);

#endif
