/* The checks of RabbitMQ that follow a published message: is it routed, and is it kept? */
#ifndef SK_WORKER_OPERATIONS_DOCTOR_ROUTING_H
#define SK_WORKER_OPERATIONS_DOCTOR_ROUTING_H

#include "worker/operations/doctor_report.h"

/* Reports each open sale whose epoch has no binding. */
void sk_doctor_check_routes(sk_doctor_t *doctor);

/* Reports a policy that makes a full sales queue drop its oldest messages. */
void sk_doctor_check_overflow_policy(sk_doctor_t *doctor);

/* What to do about the latest error of `amqp`. */
const char *sk_doctor_get_broker_advice(const sk_amqp_t *amqp);

#endif
