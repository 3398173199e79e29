/*
 * Publishes one message part, such as a payment. The outcome is SK_ACCEPTED once it is confirmed.
 */
#ifndef SK_MODULE_BACKEND_AMQP_PUBLISH_PART_H
#define SK_MODULE_BACKEND_AMQP_PUBLISH_PART_H

#include "module/backend/amqp/operation.h"

typedef struct {
    sk_job_t base; /* `payload` is the encoded part */
    uint32_t route;
} sk_publish_job_t;

extern const sk_amqp_operation_t sk_publish_part_operation;

#endif
