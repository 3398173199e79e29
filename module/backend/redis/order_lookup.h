/* Reads a buyer's latest order. The outcome is SK_OK or SK_NO_ORDER. */
#ifndef SK_MODULE_BACKEND_REDIS_ORDER_LOOKUP_H
#define SK_MODULE_BACKEND_REDIS_ORDER_LOOKUP_H

#include "module/backend/redis/operation.h"

typedef struct {
    sk_job_t base;
    sk_order_t order; /* output */
    int64_t applied;  /* output: the change log position that `order` reflects */
} sk_order_lookup_job_t;

extern const sk_redis_operation_t sk_order_lookup_operation;

#endif
