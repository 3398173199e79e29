/* The table that maps each kind of job to its struct, its executor and its operations. */
#ifndef SK_MODULE_BACKEND_JOB_TYPES_H
#define SK_MODULE_BACKEND_JOB_TYPES_H

#include "module/backend/thread_pool.h"

typedef struct {
    const char *name;                                   /* for the debug log */
    size_t size;                                        /* of the kind's struct */
    sk_executor_e executor;                             /* the one to which it is submitted */
    const struct sk_redis_operation_s *redis_operation; /* the first; null if it needs none */
    const struct sk_amqp_operation_s *amqp_operation;   /* null if it publishes nothing */
} sk_job_type_t;

extern const sk_job_type_t sk_job_types[SK_JOB_KIND_COUNT];

/* The executor of the queue to which `job` publishes. */
sk_executor_e sk_job_get_amqp_executor(const sk_job_t *job);

#endif
