/* The first operation of a purchase. */
#ifndef SK_MODULE_BACKEND_REDIS_PRECHECK_H
#define SK_MODULE_BACKEND_REDIS_PRECHECK_H

#include "module/backend/purchase_job.h"
#include "module/backend/redis/operation.h"

extern const sk_redis_operation_t sk_precheck_operation;

#endif
