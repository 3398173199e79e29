/* Checks PostgreSQL: durability settings, schema, constraints and workers. */
#ifndef SK_WORKER_OPERATIONS_DOCTOR_POSTGRES_H
#define SK_WORKER_OPERATIONS_DOCTOR_POSTGRES_H

#include "worker/operations/doctor_report.h"

void sk_doctor_check_postgres(sk_doctor_t *doctor);

#endif
