/* The metric counters of one process, which only its event loop writes. */
#ifndef SK_MODULE_SHARED_COUNTERS_H
#define SK_MODULE_SHARED_COUNTERS_H

#include "core/model/outcome.h"

constexpr int SK_HISTOGRAM_BUCKETS = 12;
constexpr int SK_ROUTES_MAX = 16;

typedef struct {
    uint64_t buckets[SK_HISTOGRAM_BUCKETS + 1];
    uint64_t sum;
} sk_histogram_t;

typedef struct {
    uint64_t requests[SK_ROUTES_MAX][SK_OUTCOME_COUNT];
    sk_histogram_t duration_us[SK_ROUTES_MAX];
    sk_histogram_t batch_size;
    uint64_t dry_run_refusals;
} sk_counts_t;

/* The inclusive upper bounds of the histogram buckets. */
extern const uint64_t sk_duration_bounds_us[SK_HISTOGRAM_BUCKETS];
extern const uint64_t sk_batch_size_bounds[SK_HISTOGRAM_BUCKETS];

void sk_counts_add_request(sk_counts_t *counts, size_t route_index, sk_outcome_e outcome,
                           int64_t duration_ns);
void sk_counts_add_batch(sk_counts_t *counts, uint32_t size);

#endif
