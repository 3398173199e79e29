/* Reads a stored order by its id. The outcome is SK_OK or SK_NO_ORDER. */
#ifndef SK_MODULE_BACKEND_REDIS_ORDER_FETCH_H
#define SK_MODULE_BACKEND_REDIS_ORDER_FETCH_H

#include "module/backend/redis/operation.h"

typedef struct {
    sk_job_t base;
    sk_id_t order_id;
    sk_order_t order; /* output */
} sk_order_fetch_job_t;

extern const sk_redis_operation_t sk_order_fetch_operation;

#endif
