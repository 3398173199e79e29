/*
 * Token buckets in a fixed-size, set-associative table. The caller owns the zeroed memory, which
 * processes may share. All operations are lock-free, so a stopped or killed process blocks no
 * other.
 *
 * A bucket is stored as the time at which it will be full, and a token as its refill time, so no
 * fraction of a token is lost.
 */
#ifndef SK_CORE_RATE_LIMIT_TOKEN_BUCKET_H
#define SK_CORE_RATE_LIMIT_TOKEN_BUCKET_H

#include <stdatomic.h>

#include "core/base/buffer.h"

constexpr int64_t SK_SECOND_NS = 1'000'000'000;
constexpr int SK_RATE_MAX = 1'000'000'000;
constexpr int SK_BUCKET_WAYS = 4;

typedef struct {
    int64_t token_ns;
    int64_t burst_ns;
} sk_rate_t;

typedef struct {
    _Atomic uint64_t owner; /* the key's hash; the lowest bit is set once it is throttled */
    _Atomic int64_t full_at_ns;
    /* Only for a cluster-wide limit. */
    _Atomic int64_t leased_ns;
    _Atomic int64_t lease_again_at_ns;
} sk_bucket_t;

typedef struct {
    uint64_t seed;
    size_t set_count;
    sk_bucket_t *buckets; /* set_count times SK_BUCKET_WAYS */
} sk_bucket_table_t;

/* `count` tokens every `period_s`. False if a number is zero or too large. */
[[nodiscard]] bool sk_rate_init(uint64_t count, uint64_t period_s, uint64_t burst, sk_rate_t *rate);

/* Returns one node's share of `rate`, with a burst of at least one token. */
sk_rate_t sk_rate_get_node_share(sk_rate_t rate, int64_t node_count);

/* Returns the size of one lease, as refill time: at least one token. */
int64_t sk_rate_get_lease_ns(sk_rate_t rate, int64_t node_count);

/* Never fails: a new key evicts the bucket in its set that has the smallest deficit. */
sk_bucket_t *sk_bucket_table_find(const sk_bucket_table_t *table, sk_text_t key, int64_t now_ns);

/* Caps the deficit at `largest_burst_ns`. A larger one dates from an earlier, slower rate. */
void sk_bucket_cap_debt(sk_bucket_t *bucket, int64_t largest_burst_ns, int64_t now_ns);

/* Each returns the nanoseconds until a token is available, or zero. Only consume removes one. */
int64_t sk_bucket_peek(sk_bucket_t *bucket, sk_rate_t rate, int64_t now_ns);
int64_t sk_bucket_consume(sk_bucket_t *bucket, sk_rate_t rate, int64_t now_ns);
void sk_bucket_refund(sk_bucket_t *bucket, sk_rate_t rate);

/* The same for leased tokens. SK_LEASE_NEEDED means that the caller must request a lease. */
constexpr int SK_LEASE_NEEDED = -1;
int64_t sk_lease_peek(sk_bucket_t *bucket, sk_rate_t rate, int64_t now_ns);
int64_t sk_lease_consume(sk_bucket_t *bucket, sk_rate_t rate, int64_t now_ns);
void sk_lease_refund(sk_bucket_t *bucket, sk_rate_t rate);

/* Adds a lease. After a partial grant, the next request waits until the shortfall has refilled. */
void sk_lease_add(sk_bucket_t *bucket, int64_t requested_ns, int64_t granted_ns, int64_t now_ns);

#endif
