/* Updates the metric counters. */
#include "module/shared/counters.h"

const uint64_t sk_duration_bounds_us[SK_HISTOGRAM_BUCKETS] = {
    1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 500000, 1000000, 3000000, 10000000};
const uint64_t sk_batch_size_bounds[SK_HISTOGRAM_BUCKETS] = {1,  2,   4,   8,   16,  32,
                                                             64, 128, 256, 512, 768, 1024};

static void
record_sample(sk_histogram_t *histogram, const uint64_t *bounds, uint64_t value)
{
    size_t bucket = 0;

    while (bucket < SK_HISTOGRAM_BUCKETS && value > bounds[bucket]) {
        bucket++;
    }
    histogram->buckets[bucket]++;
    histogram->sum += value;
}

void
sk_counts_add_request(sk_counts_t *counts, size_t route_index, sk_outcome_e outcome,
                      int64_t duration_ns)
{
    counts->requests[route_index][outcome]++;
    record_sample(&counts->duration_us[route_index], sk_duration_bounds_us,
                  (uint64_t) duration_ns / 1000);
}

void
sk_counts_add_batch(sk_counts_t *counts, uint32_t size)
{
    record_sample(&counts->batch_size, sk_batch_size_bounds, size);
}
