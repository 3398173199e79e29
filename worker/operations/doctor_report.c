#include "worker/operations/doctor_report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "clients/net/clock.h"

constexpr int CLOCK_TOLERANCE_MS = 1000;

bool
sk_doctor_report(sk_doctor_t *doctor, sk_check_t check, bool passed, const char *format, ...)
{
    char raw_detail[SK_ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw_detail, sizeof(raw_detail), format, arguments);
    va_end(arguments);
    sk_display_text_t detail = sk_sanitize_string(raw_detail);
    sk_finding_t finding = {
        .server = doctor->server,
        .check = check.name,
        .severity = passed ? SK_SEVERITY_OK : check.severity,
        .detail = detail.text,
        .advice = passed ? nullptr : check.advice,
    };
    doctor->counts[finding.severity]++;
    doctor->on_finding(doctor->context, &finding);
    return passed;
}

bool
sk_doctor_report_call(sk_doctor_t *doctor, const char *name, bool succeeded, const char *advice)
{
    return sk_doctor_report(doctor, (sk_check_t){name, SK_SEVERITY_FAILURE, advice}, succeeded,
                            "%s", succeeded ? "good" : sk_get_error());
}

void
sk_doctor_report_clock(sk_doctor_t *doctor, int64_t requested_at_ms, int64_t server_ms)
{
    int64_t now_ms = sk_get_realtime_ms();
    int64_t ahead_ms = MAX(server_ms - now_ms, 0);
    int64_t behind_ms = MAX(requested_at_ms - server_ms, 0);
    const char *direction = ahead_ms > 0 ? "ahead of" : behind_ms > 0 ? "behind" : "from";
    sk_check_t check = {
        "clock", SK_SEVERITY_WARNING,
        "run NTP on every machine, or sales will start, and orders expire, at the wrong time"};

    sk_doctor_report(doctor, check, ahead_ms + behind_ms <= CLOCK_TOLERANCE_MS,
                     "%" PRId64 " ms %s this machine's", ahead_ms + behind_ms, direction);
}

const char *
sk_severity_get_name(sk_severity_e severity)
{
    static const char *const names[SK_SEVERITY_COUNT] = {"ok", "warn", "fail"};

    return names[severity];
}

void
sk_finding_write_json(sk_json_t *json, const sk_finding_t *finding)
{
    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "server", finding->server);
    sk_json_write_string(json, "check", finding->check);
    sk_json_write_string(json, "result", sk_severity_get_name(finding->severity));
    sk_json_write_string(json, "detail", finding->detail);
    sk_json_write_string(json, "advice", finding->advice);
    sk_json_end_object(json);
}
