/* Counts the waiting orders that are ahead of one order. */
#ifndef SK_MODULE_BACKEND_REDIS_POSITION_H
#define SK_MODULE_BACKEND_REDIS_POSITION_H

#include "module/backend/redis/operation.h"

typedef struct {
    sk_job_t base;
    sk_order_t order;              /* must satisfy sk_order_has_position */
    sk_outcome_e response_outcome; /* kept for the callback */
    int64_t position;              /* output; from 1 */
} sk_position_job_t;

extern const sk_redis_operation_t sk_position_operation;

#endif
