/*
 * Refreshes the snapshot in shared memory, and keeps this process's decoded copy in step with it.
 */
#include "module/backend/deployment_check.h"
#include "module/backend/dispatch.h"
#include "module/sale_cache/sale_cache.h"
#include "module/shared/zone.h"

constexpr int REFRESH_INTERVAL_MS = 100;
constexpr int USABLE_AGE_MAX_MS = 2000;
constexpr int CATALOG_WARNING_DELAY_MS = 3000;

sk_sale_cache_t sk_sale_cache;

static sk_buf_t snapshot;
/* The search keys. They are adjacent in the snapshot, whereas a cached sale spans several pages. */
static sk_text_t names[SK_SALES_MAX];
static bool is_refreshing;

void
sk_cached_sale_release(sk_cached_sale_t *cached_sale)
{
    if (--cached_sale->reference_count == 0) {
        sk_buf_free(&cached_sale->record);
        free(cached_sale);
    }
}

static int
compare_names(const void *a, const void *b)
{
    return sk_cache_compare_names(*(const sk_text_t *) a, *(const sk_text_t *) b);
}

static sk_cached_sale_t *
find_sale(sk_text_t name)
{
    const sk_text_t *found =
        bsearch(&name, names, sk_sale_cache.count, sizeof(names[0]), compare_names);
    return found == nullptr ? nullptr : sk_sale_cache.sales[found - names];
}

/* Both snapshots are sorted by name, so `index` passes over the previous sales once. */
static sk_cached_sale_t *
find_previous_sale(sk_text_t name, size_t *index)
{
    for (; *index < sk_sale_cache.count; ++*index) {
        sk_cached_sale_t *cached_sale = sk_sale_cache.sales[*index];
        int order = sk_cache_compare_names(sk_text_from_string(cached_sale->sale.name), name);
        if (order >= 0) {
            return order == 0 ? cached_sale : nullptr;
        }
    }
    return nullptr;
}

static sk_cached_sale_t *
reuse_or_create_sale(const sk_cache_entry_t *entry, sk_cached_sale_t *cached_sale)
{
    if (cached_sale == nullptr || cached_sale->sale.number != entry->number ||
        !sk_text_equals(sk_buf_get_text(&cached_sale->record), entry->record)) {
        cached_sale = malloc(sizeof(*cached_sale));
        if (cached_sale == nullptr) {
            return nullptr;
        }
        memset(cached_sale, 0, offsetof(sk_cached_sale_t, sale.items));
        if (sk_sale_decode(entry->record, &cached_sale->sale)) {
            sk_buf_add(&cached_sale->record, entry->record.data, entry->record.len);
            sk_sale_index_items(&cached_sale->sale, &cached_sale->item_index);
        }
        cached_sale->sale.number = entry->number;
        ngx_cpystrn((u_char *) cached_sale->sale.name, (u_char *) entry->name.data,
                    ngx_min(entry->name.len, SK_NAME_MAX) + 1);
    }
    cached_sale->reference_count++;
    cached_sale->is_available =
        sk_counters_decode_items(entry->counters, cached_sale->sale.item_count,
                                 &cached_sale->counters) &&
        entry->is_available && cached_sale->record.len > 0;
    cached_sale->applied = entry->applied;
    cached_sale->used_gate_slots = entry->used_gate_slots;
    return cached_sale;
}

static void
replace_cache(sk_sale_cache_t next)
{
    for (size_t i = 0; i < sk_sale_cache.count; i++) {
        sk_cached_sale_release(sk_sale_cache.sales[i]);
    }
    free(sk_sale_cache.sales);
    sk_sale_cache = next;
}

static void
decode_snapshot(uint64_t version)
{
    sk_sale_cache_t next = {.version = version,
                            .sales = malloc(SK_SALES_MAX * sizeof(sk_cached_sale_t *))};
    sk_reader_t in = sk_cache_snapshot_open(sk_buf_get_text(&snapshot), &next.header);
    sk_cache_entry_t entry;
    size_t previous_index = 0;

    while (next.count < SK_SALES_MAX && sk_cache_snapshot_read_entry(&in, &entry)) {
        sk_cached_sale_t *cached_sale =
            next.sales == nullptr
                ? nullptr
                : reuse_or_create_sale(&entry, find_previous_sale(entry.name, &previous_index));
        if (cached_sale == nullptr) {
            next.header.is_complete = false;
            break;
        }
        names[next.count] = entry.name;
        next.sales[next.count++] = cached_sale;
    }
    sk_deployment_set_expected_id(next.header.deployment_id);
    replace_cache(next);
}

/* Copies without the lock. After a concurrent write it returns, and the next request retries. */
void
sk_sale_cache_sync(void)
{
    uint64_t version = sk_zone->snapshot_version;

    if (version == sk_sale_cache.version || version % 2 == 1) {
        return;
    }
    sk_buf_t copy = {};
    sk_buf_add(&copy, sk_zone->snapshot, sk_zone->snapshot_len);
    atomic_thread_fence(memory_order_acquire);
    if (copy.failed || sk_zone->snapshot_version != version) {
        sk_buf_free(&copy);
        return;
    }
    sk_buf_free(&snapshot);
    snapshot = copy;
    decode_snapshot(version);
}

static void
store_snapshot(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    sk_cache_header_t header;

    is_refreshing = false;
    if (outcome != SK_OK || !ngx_shmtx_trylock(sk_zone_mutex)) {
        return;
    }
    sk_text_t bytes = sk_buf_get_text(&call->job->payload);
    sk_cache_snapshot_open(bytes, &header);
    if (header.started_at_ms > sk_zone->snapshot_started_at_ms) {
        sk_zone->snapshot_version |= 1;
        atomic_thread_fence(memory_order_release);
        ngx_memcpy(sk_zone->snapshot, bytes.data, bytes.len);
        sk_zone->snapshot_len = bytes.len;
        sk_zone->snapshot_started_at_ms = header.started_at_ms;
        sk_zone->snapshot_version++;
    }
    ngx_shmtx_unlock(sk_zone_mutex);
}

/* Every connection is healthy, so no other message would explain why all responses are 503. */
static void
warn_of_missing_catalog(int64_t now_ms)
{
    static int64_t warn_at_ms;

    if (warn_at_ms == 0 || sk_sale_cache.header.is_complete || !sk_sale_cache.header.is_redis_up) {
        warn_at_ms = now_ms + CATALOG_WARNING_DELAY_MS;
    } else if (now_ms >= warn_at_ms) {
        warn_at_ms = INT64_MAX;
        ngx_log_error(NGX_LOG_WARN, ngx_cycle->log, 0,
                      "seckill: Redis has no list of sales; is a worker running, with the same "
                      "Redis and database number as \"seckill_redis\"?");
    }
}

static void
warn_of_unsupported_records(void)
{
    static bool has_warned;
    uint32_t record_count = sk_sale_cache.header.unsupported_record_count;

    if (record_count > 0 && !has_warned) {
        ngx_log_error(NGX_LOG_WARN, ngx_cycle->log, 0,
                      "seckill: %uD sale record(s) in Redis have another version; those sales "
                      "answer 503 until nginx and the worker run the same release",
                      record_count);
    }
    has_warned = record_count > 0;
}

void
sk_sale_cache_handle_tick(int64_t now_ms)
{
    int64_t due_at_ms = sk_zone->refresh_due_at_ms;

    sk_sale_cache_sync();
    warn_of_missing_catalog(now_ms);
    warn_of_unsupported_records();
    if (is_refreshing || now_ms < due_at_ms || ngx_exiting ||
        !atomic_compare_exchange_strong(&sk_zone->refresh_due_at_ms, &due_at_ms,
                                        now_ms + REFRESH_INTERVAL_MS)) {
        return;
    }
    sk_call_t *call = sk_call_create(SK_JOB_CACHE_REFRESH, store_snapshot);
    if (call != nullptr) {
        is_refreshing = true;
        sk_buf_add(&call->job->payload, snapshot.data, snapshot.len);
        sk_call_submit(call);
    }
}

void
sk_sale_cache_start(void)
{
    decode_snapshot(0);
}

void
sk_sale_cache_stop(void)
{
    replace_cache((sk_sale_cache_t){});
    sk_buf_free(&snapshot);
}

bool
sk_sale_cache_is_fresh(int64_t now_ms)
{
    return now_ms - sk_sale_cache.header.started_at_ms <= SK_CACHE_FRESH_MS;
}

static bool
is_usable(int64_t now_ms)
{
    return now_ms - sk_sale_cache.header.started_at_ms <= USABLE_AGE_MAX_MS;
}

bool
sk_sale_cache_is_redis_up(int64_t now_ms)
{
    return sk_sale_cache.header.is_redis_up && is_usable(now_ms);
}

static sk_outcome_e
get_lookup_outcome(const sk_cached_sale_t *cached_sale, int64_t now_ms)
{
    if (cached_sale == nullptr) {
        return sk_sale_cache.header.is_complete && is_usable(now_ms) ? SK_NO_SUCH_SALE
                                                                     : SK_UNAVAILABLE;
    }
    return cached_sale->is_available && is_usable(now_ms) ? SK_OK : SK_UNAVAILABLE;
}

sk_outcome_e
sk_sale_cache_find_by_name(sk_text_t name, int64_t now_ms, sk_cached_sale_t **cached_sale)
{
    *cached_sale = find_sale(name);
    return get_lookup_outcome(*cached_sale, now_ms);
}

sk_outcome_e
sk_sale_cache_find_by_number(uint32_t number, int64_t now_ms, sk_cached_sale_t **cached_sale)
{
    *cached_sale = nullptr;
    for (size_t i = 0; i < sk_sale_cache.count && *cached_sale == nullptr; i++) {
        if (sk_sale_cache.sales[i]->sale.number == number) {
            *cached_sale = sk_sale_cache.sales[i];
        }
    }
    return get_lookup_outcome(*cached_sale, now_ms);
}
