/* The findings of `doctor`: how a check reports one, and their JSON form. */
#ifndef SK_WORKER_OPERATIONS_DOCTOR_REPORT_H
#define SK_WORKER_OPERATIONS_DOCTOR_REPORT_H

#include "worker/operations/operation.h"

typedef enum {
    SK_SEVERITY_OK,
    SK_SEVERITY_WARNING, /* needs attention, but the guarantees hold */
    SK_SEVERITY_FAILURE,
    SK_SEVERITY_COUNT
} sk_severity_e;

typedef struct {
    const char *server;
    const char *check;
    sk_severity_e severity;
    const char *detail; /* what was observed; safe to display */
    const char *advice; /* null if the check passed */
} sk_finding_t;

/* `finding` is valid only during the call. */
typedef void sk_finding_f(void *context, const sk_finding_t *finding);

typedef struct {
    sk_connections_t *connections;
    sk_finding_f *on_finding;
    void *context;
    const char *server;            /* the one being checked */
    int counts[SK_SEVERITY_COUNT]; /* of the findings so far */
} sk_doctor_t;

typedef struct {
    const char *name;
    sk_severity_e severity; /* if it does not pass */
    const char *advice;
} sk_check_t;

/* Reports a finding whose detail is `format`. Returns `passed`. */
[[gnu::format(printf, 4, 5)]]
bool sk_doctor_report(sk_doctor_t *doctor, sk_check_t check, bool passed, const char *format, ...);

/* Reports the result of a call, with sk_get_error() as a failure's detail. Returns `succeeded`. */
bool sk_doctor_report_call(sk_doctor_t *doctor, const char *name, bool succeeded,
                           const char *advice);

/* Reports the skew of `server_ms`, which was read between `requested_at_ms` (real time) and now. */
void sk_doctor_report_clock(sk_doctor_t *doctor, int64_t requested_at_ms, int64_t server_ms);

/* Returns "ok", "warn" or "fail". */
const char *sk_severity_get_name(sk_severity_e severity);

void sk_finding_write_json(sk_json_t *json, const sk_finding_t *finding);

#endif
