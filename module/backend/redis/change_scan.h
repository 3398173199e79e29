/*
 * Reads which buyers' orders have changed since a change log number. The outcome is SK_OK only if
 * Redis still has every such change.
 */
#ifndef SK_MODULE_BACKEND_REDIS_CHANGE_SCAN_H
#define SK_MODULE_BACKEND_REDIS_CHANGE_SCAN_H

#include "module/backend/redis/operation.h"

/* The result covers the change log numbers in (`after`, `last`]. */
typedef struct {
    sk_job_t base; /* output: `payload` is a sorted array of uint32_t fingerprints */
    int64_t after;
    int64_t last; /* output */
} sk_change_scan_job_t;

extern const sk_redis_operation_t sk_change_scan_operation;

/* Whether a job that ended with SK_OK found a buyer with this fingerprint. */
bool sk_change_scan_has_buyer(const sk_change_scan_job_t *job, uint32_t fingerprint);

#endif
