/* The executor that runs the operations in backend/redis/. */
#ifndef SK_MODULE_BACKEND_REDIS_EXECUTOR_H
#define SK_MODULE_BACKEND_REDIS_EXECUTOR_H

#include "module/backend/thread_pool.h"

extern const sk_executor_type_t sk_redis_executor_type;

#endif
