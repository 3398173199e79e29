/* Checks RabbitMQ: version, queues, publishing and the sales' bindings. */
#ifndef SK_WORKER_OPERATIONS_DOCTOR_BROKER_H
#define SK_WORKER_OPERATIONS_DOCTOR_BROKER_H

#include "worker/operations/doctor_report.h"

void sk_doctor_check_broker(sk_doctor_t *doctor);

#endif
