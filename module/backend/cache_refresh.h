/*
 * The executor of SK_JOB_CACHE_REFRESH. It replaces the snapshot in the job's `payload`
 * (shared/cache_snapshot.h) with a new one.
 */
#ifndef SK_MODULE_BACKEND_CACHE_REFRESH_H
#define SK_MODULE_BACKEND_CACHE_REFRESH_H

#include "module/backend/thread_pool.h"

extern const sk_executor_type_t sk_cache_refresh_executor_type;

#endif
