/* Fetches a login provider's keys. It has a thread of its own, so a slow provider delays no sale.
 */
#ifndef SK_MODULE_BACKEND_JWKS_EXECUTOR_H
#define SK_MODULE_BACKEND_JWKS_EXECUTOR_H

#include "module/backend/thread_pool.h"

constexpr size_t SK_JWKS_SIZE_MAX = (size_t) 256 * 1024;

typedef struct {
    sk_job_t base; /* with SK_OK and no `error`, `payload` is the response's body */

    /* Input, which the configuration owns. */
    const char *url;
    const char *ca_file; /* null for the system's certificates */

    int64_t started_at_ns; /* for the callback */
    char error[SK_ERROR_SIZE];
} sk_jwks_job_t;

extern const sk_executor_type_t sk_jwks_executor_type;

#endif
