/* Checks the connection to each server, and the settings that the guarantees depend on. */
#ifndef SK_WORKER_OPERATIONS_DOCTOR_H
#define SK_WORKER_OPERATIONS_DOCTOR_H

#include "worker/operations/doctor_report.h"

typedef struct {
    int counts[SK_SEVERITY_COUNT];
} sk_doctor_result_t;

/* Needs all three servers to be configured. Cannot fail: an unreachable server is a finding. */
sk_doctor_result_t sk_check_servers(sk_operation_t *operation, sk_finding_f *on_finding,
                                    void *context);

/* Runs sk_check_servers, and writes its findings as the object {checks, ok}. */
sk_doctor_result_t sk_check_servers_to_json(sk_operation_t *operation, sk_json_t *json);

#endif
