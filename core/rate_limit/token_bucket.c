/* Lock-free token buckets. */
#include "core/rate_limit/token_bucket.h"

#include <assert.h>

#include "core/base/hash.h"

constexpr uint64_t THROTTLED_BIT = 1;
constexpr int64_t BURST_MAX_NS = INT64_C(366) * 86400 * SK_SECOND_NS;
constexpr int64_t LEASE_MAX_NS = SK_SECOND_NS / 10;
/* Unused leased tokens expire, because they would otherwise add to the next burst. */
constexpr int64_t LEASE_TTL_NS = SK_SECOND_NS;

static int64_t
get_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

bool
sk_rate_init(uint64_t count, uint64_t period_s, uint64_t burst, sk_rate_t *rate)
{
    if (count == 0 || count > SK_RATE_MAX || period_s == 0 || period_s > 3600 || burst == 0) {
        return false;
    }
    /* Rounded up, so that the rate is never exceeded. */
    rate->token_ns = (int64_t) ((period_s * SK_SECOND_NS + count - 1) / count);
    if (burst > (uint64_t) (BURST_MAX_NS / rate->token_ns)) {
        return false;
    }
    rate->burst_ns = rate->token_ns * (int64_t) burst;
    return true;
}

sk_rate_t
sk_rate_get_node_share(sk_rate_t rate, int64_t node_count)
{
    assert(node_count > 0);
    int64_t token_ns = rate.token_ns * node_count;
    return (sk_rate_t){token_ns, get_max(rate.burst_ns, token_ns)};
}

int64_t
sk_rate_get_lease_ns(sk_rate_t rate, int64_t node_count)
{
    int64_t fair_share_ns = rate.burst_ns / (2 * node_count);
    int64_t lease_ns = fair_share_ns < LEASE_MAX_NS ? fair_share_ns : LEASE_MAX_NS;
    return get_max(lease_ns / rate.token_ns, 1) * rate.token_ns;
}

/* A throttled key has priority over every unthrottled one, regardless of its burst. */
static int64_t
get_retention_priority(sk_bucket_t *bucket, uint64_t owner, int64_t now_ns)
{
    int64_t until_ns = get_max(bucket->full_at_ns, bucket->lease_again_at_ns);
    bool is_throttled = (owner & THROTTLED_BIT) && until_ns + SK_SECOND_NS > now_ns;
    return is_throttled ? until_ns + 2 * BURST_MAX_NS : until_ns;
}

sk_bucket_t *
sk_bucket_table_find(const sk_bucket_table_t *table, sk_text_t key, int64_t now_ns)
{
    uint64_t hash = sk_hash_text(table->seed, key);
    sk_bucket_t *set = &table->buckets[(hash >> 2) % table->set_count * SK_BUCKET_WAYS];
    uint64_t owner = (hash | 2) & ~THROTTLED_BIT;

    for (;;) {
        uint64_t owners[SK_BUCKET_WAYS];
        size_t victim = 0;
        int64_t lowest_priority = INT64_MAX;

        for (size_t i = 0; i < SK_BUCKET_WAYS; i++) {
            owners[i] = set[i].owner;
            if ((owners[i] & ~THROTTLED_BIT) == owner) {
                return &set[i];
            }
            int64_t priority = get_retention_priority(&set[i], owners[i], now_ns);
            if (priority < lowest_priority) {
                lowest_priority = priority;
                victim = i;
            }
        }
        /* If the exchange fails, another process may have inserted this key, so scan again. */
        sk_bucket_t *bucket = &set[victim];
        if (atomic_compare_exchange_strong(&bucket->owner, &owners[victim], owner)) {
            atomic_store_explicit(&bucket->full_at_ns, 0, memory_order_relaxed);
            atomic_store_explicit(&bucket->leased_ns, 0, memory_order_relaxed);
            atomic_store_explicit(&bucket->lease_again_at_ns, 0, memory_order_relaxed);
            return bucket;
        }
    }
}

void
sk_bucket_cap_debt(sk_bucket_t *bucket, int64_t largest_burst_ns, int64_t now_ns)
{
    /* The one-second margin covers differences between processes' cached clocks. */
    int64_t limit_ns = now_ns + largest_burst_ns + SK_SECOND_NS;

    if (bucket->full_at_ns > limit_ns) {
        bucket->full_at_ns = now_ns + largest_burst_ns;
    }
    if (bucket->lease_again_at_ns > limit_ns) {
        bucket->lease_again_at_ns = now_ns;
    }
}

static int64_t
record_wait(sk_bucket_t *bucket, int64_t wait_ns)
{
    if (wait_ns <= 0) {
        return 0;
    }
    if (!(bucket->owner & THROTTLED_BIT)) {
        bucket->owner |= THROTTLED_BIT;
    }
    return wait_ns;
}

static int64_t
get_full_time_after_consume(int64_t full_at_ns, sk_rate_t rate, int64_t now_ns)
{
    return get_max(full_at_ns, now_ns) + rate.token_ns;
}

int64_t
sk_bucket_peek(sk_bucket_t *bucket, sk_rate_t rate, int64_t now_ns)
{
    int64_t next_ns = get_full_time_after_consume(bucket->full_at_ns, rate, now_ns);
    return record_wait(bucket, next_ns - now_ns - rate.burst_ns);
}

int64_t
sk_bucket_consume(sk_bucket_t *bucket, sk_rate_t rate, int64_t now_ns)
{
    for (int64_t expected_ns = bucket->full_at_ns;;) {
        int64_t next_ns = get_full_time_after_consume(expected_ns, rate, now_ns);
        int64_t wait_ns = record_wait(bucket, next_ns - now_ns - rate.burst_ns);
        if (wait_ns > 0 ||
            atomic_compare_exchange_weak(&bucket->full_at_ns, &expected_ns, next_ns)) {
            return wait_ns;
        }
    }
}

void
sk_bucket_refund(sk_bucket_t *bucket, sk_rate_t rate)
{
    bucket->full_at_ns -= rate.token_ns;
}

static int64_t
get_lease_wait(sk_bucket_t *bucket, int64_t now_ns)
{
    int64_t wait_ns = record_wait(bucket, bucket->lease_again_at_ns - now_ns);
    return wait_ns > 0 ? wait_ns : SK_LEASE_NEEDED;
}

int64_t
sk_lease_peek(sk_bucket_t *bucket, sk_rate_t rate, int64_t now_ns)
{
    int64_t leased_ns = bucket->leased_ns;

    if (leased_ns < rate.token_ns) {
        return get_lease_wait(bucket, now_ns);
    }
    if (now_ns <= bucket->lease_again_at_ns + LEASE_TTL_NS) {
        return 0;
    }
    /* Keep the fraction, or a slow client might never accumulate a whole token. */
    atomic_compare_exchange_strong(&bucket->leased_ns, &leased_ns, leased_ns % rate.token_ns);
    return SK_LEASE_NEEDED;
}

int64_t
sk_lease_consume(sk_bucket_t *bucket, sk_rate_t rate, int64_t now_ns)
{
    int64_t wait_ns = sk_lease_peek(bucket, rate, now_ns);

    for (int64_t expected_ns = bucket->leased_ns; wait_ns == 0;) {
        if (expected_ns < rate.token_ns) {
            return get_lease_wait(bucket, now_ns);
        }
        if (atomic_compare_exchange_weak(&bucket->leased_ns, &expected_ns,
                                         expected_ns - rate.token_ns)) {
            break;
        }
    }
    return wait_ns;
}

void
sk_lease_refund(sk_bucket_t *bucket, sk_rate_t rate)
{
    bucket->leased_ns += rate.token_ns;
}

void
sk_lease_add(sk_bucket_t *bucket, int64_t requested_ns, int64_t granted_ns, int64_t now_ns)
{
    bucket->lease_again_at_ns = now_ns + requested_ns - granted_ns;
    bucket->leased_ns += granted_ns;
}
