/* Leases tokens from a cluster-wide token bucket. Token amounts are refill times in nanoseconds. */
#ifndef SK_MODULE_BACKEND_REDIS_LEASE_H
#define SK_MODULE_BACKEND_REDIS_LEASE_H

#include "module/backend/redis/operation.h"

typedef struct {
    sk_job_t base;  /* `payload` is the bucket's Redis key */
    int64_t now_ns; /* by Redis's clock */
    int64_t burst_ns;
    int64_t requested_ns;
    int64_t granted_ns; /* output */
} sk_lease_job_t;

extern const sk_redis_operation_t sk_lease_operation;

#endif
