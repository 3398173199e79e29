/* Token buckets in front of the routes. Each zone owns its buckets. */
#ifndef SK_MODULE_ADMISSION_RATE_LIMIT_H
#define SK_MODULE_ADMISSION_RATE_LIMIT_H

#include "module/http/context.h"

#include "core/rate_limit/token_bucket.h"
#include "module/admission/rate_limit_key.h"

constexpr int SK_LIMITS_MAX = 16;

typedef struct {
    ngx_str_t name;
    sk_limit_key_t key;
    uint64_t count;
    uint64_t period_s;
    int64_t node_count; /* zero unless it is cluster-wide */
    int64_t largest_burst_ns;
    sk_bucket_table_t *buckets;
} sk_limit_zone_t;

typedef struct {
    ngx_shm_zone_t *shared; /* its data is the zone */
    uint64_t burst;         /* zero: the tokens of one second */
    unsigned route_mask;    /* one bit for each route index */
    bool is_dry_run;
    sk_rate_t rate;
} sk_limit_t;

/*
 * Applies those of the location's first `limit_count` limits that `request` has not passed yet.
 * Returns false if the request has been rejected, or suspended until a lease arrives.
 */
[[nodiscard]] bool sk_limits_admit_request(sk_request_t *request, size_t limit_count);

#endif
