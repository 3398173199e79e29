/* The last operation of a purchase. */
#ifndef SK_MODULE_BACKEND_AMQP_PUBLISH_ORDERS_H
#define SK_MODULE_BACKEND_AMQP_PUBLISH_ORDERS_H

#include "module/backend/amqp/operation.h"

extern const sk_amqp_operation_t sk_publish_orders_operation;

#endif
