/* The second operation of a purchase. It passes its jobs to the AMQP executor. */
#ifndef SK_MODULE_BACKEND_REDIS_RESERVE_H
#define SK_MODULE_BACKEND_REDIS_RESERVE_H

#include "module/backend/redis/operation.h"

extern const sk_redis_operation_t sk_reserve_operation;

#endif
