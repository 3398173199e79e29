/*
 * A cache snapshot: the state of every sale in Redis at one time, encoded so that it can be copied
 * into shared memory. Decoded entries borrow the encoded bytes. Thread-safe.
 */
#ifndef SK_MODULE_SHARED_CACHE_SNAPSHOT_H
#define SK_MODULE_SHARED_CACHE_SNAPSHOT_H

#include "core/base/wire.h"
#include "core/model/sale.h"
#include "core/protocol/report.h"

constexpr size_t SK_CACHE_SNAPSHOT_MAX =
    SK_SALES_MAX * (offsetof(sk_sale_t, items) + 512) +
    SK_LIVE_ITEMS_MAX * (sizeof(sk_item_t) + sizeof(uint32_t) + sizeof(sk_item_counters_t));

typedef struct {
    int64_t started_at_ms;   /* monotonic; zero before the first refresh */
    int64_t clock_offset_ns; /* from the monotonic clock to Redis's */
    int64_t heartbeat_at_ms; /* monotonic; when the heartbeats were last renewed */
    uint64_t deployment_id;  /* as last read from Redis; zero if it has none */
    bool is_redis_up;
    bool is_complete;                  /* a sale that is not listed does not exist */
    uint32_t unsupported_record_count; /* sales whose record has another version */
    bool has_report;
    sk_report_t report;
} sk_cache_header_t;

/* Entries follow the header, sorted by name. An unavailable sale keeps its last values. */
typedef struct {
    sk_text_t name;
    uint32_t number;
    bool is_available;
    sk_text_t record;
    sk_text_t counters;
    int64_t applied;
    uint64_t used_gate_slots;
} sk_cache_entry_t;

void sk_cache_snapshot_append_entry(sk_buf_t *out, const sk_cache_entry_t *entry);

/* For an empty `snapshot`, the header has the offset of the local clock. */
sk_reader_t sk_cache_snapshot_open(sk_text_t snapshot, sk_cache_header_t *header);
[[nodiscard]] bool sk_cache_snapshot_read_entry(sk_reader_t *in, sk_cache_entry_t *entry);

int sk_cache_compare_names(sk_text_t a, sk_text_t b);

#endif
