/* The executor that runs the operations in backend/amqp/. */
#ifndef SK_MODULE_BACKEND_AMQP_EXECUTOR_H
#define SK_MODULE_BACKEND_AMQP_EXECUTOR_H

#include "module/backend/thread_pool.h"

extern const sk_executor_type_t sk_amqp_executor_type;

#endif
