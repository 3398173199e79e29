/* Checks each Redis primary: version, memory, clock and command permissions. */
#ifndef SK_WORKER_OPERATIONS_DOCTOR_REDIS_H
#define SK_WORKER_OPERATIONS_DOCTOR_REDIS_H

#include "worker/operations/doctor_report.h"

void sk_doctor_check_redis(sk_doctor_t *doctor);

#endif
