#include "worker/operations/doctor_postgres.h"

#include <inttypes.h>

#include "clients/net/clock.h"
#include "generated/sql.h"
#include "worker/operations/server_status.h"
#include "worker/postgres/schema.h"

#define CONNECTION_ADVICE "check that it is running, and SECKILL_DATABASE_URL"
constexpr int BACKLOG_TOLERANCE_MS = 10000;

/* Returns false if PostgreSQL is unreachable. */
static bool
check_settings(sk_doctor_t *doctor)
{
    PGresult *rows =
        sk_db_query(&doctor->connections->db, sk_sql_doctor_select_settings, SK_NO_VALUES);
    bool is_connected =
        sk_doctor_report_call(doctor, "connection", rows != nullptr, CONNECTION_ADVICE);

    for (int row = 0; row < PQntuples(rows); row++) {
        sk_check_t check = {sk_db_get_text(rows, row, "name").data,
                            sk_db_get_number(rows, row, "is_warning") ? SK_SEVERITY_WARNING
                                                                      : SK_SEVERITY_FAILURE,
                            sk_db_get_text(rows, row, "advice").data};
        sk_doctor_report(doctor, check, sk_db_get_number(rows, row, "passed"), "%s",
                         sk_db_get_text(rows, row, "detail").data);
    }
    PQclear(rows);
    return is_connected;
}

/* Returns whether this release's tables exist. */
static bool
check_schema(sk_doctor_t *doctor)
{
    int version = 0;

    if (!sk_schema_get_version(&doctor->connections->db, &version)) {
        return sk_doctor_report_call(doctor, "schema", false,
                                     "grant this role the use of the tables");
    }
    bool is_outdated = version < sk_schema_get_latest_version();
    sk_check_t check = {"schema", is_outdated ? SK_SEVERITY_FAILURE : SK_SEVERITY_WARNING,
                        is_outdated ? "run `seckill migrate`" : "upgrade this machine's seckill"};
    sk_doctor_report(doctor, check, version == sk_schema_get_latest_version(),
                     "version %d, and this release has %d", version,
                     sk_schema_get_latest_version());
    return !is_outdated;
}

static void
check_constraints(sk_doctor_t *doctor)
{
    PGresult *row =
        sk_db_query(&doctor->connections->db, sk_sql_doctor_select_constraints, SK_NO_VALUES);
    const char *missing = row != nullptr ? sk_db_get_text(row, 0, "missing").data : sk_get_error();

    sk_doctor_report(doctor,
                     (sk_check_t){"constraints", SK_SEVERITY_FAILURE,
                                  "restore them as sql/ defines them, then audit every sale"},
                     missing == nullptr, "%s%s", missing != nullptr ? "not in force: " : "in force",
                     missing != nullptr ? missing : "");
    PQclear(row);
}

static void
check_workers(sk_doctor_t *doctor)
{
    sk_worker_summary_t workers;

    if (!sk_fetch_worker_summary(&doctor->connections->db, &workers)) {
        sk_doctor_report_call(doctor, "workers", false, CONNECTION_ADVICE);
    } else if (sk_doctor_report(
                   doctor, (sk_check_t){"workers", SK_SEVERITY_FAILURE, "start `seckill worker`"},
                   workers.worker_count > 0, "%" PRId64 " reporting", workers.worker_count)) {
        sk_doctor_report(
            doctor,
            (sk_check_t){"backlog", SK_SEVERITY_WARNING, "read the workers' logs, or add one"},
            workers.backlog_age_ms <= BACKLOG_TOLERANCE_MS,
            "the oldest message has waited %" PRId64 " ms", workers.backlog_age_ms);
    }
}

void
sk_doctor_check_postgres(sk_doctor_t *doctor)
{
    int64_t server_ms = 0;

    if (!check_settings(doctor)) {
        return;
    }
    int64_t requested_at_ms = sk_get_realtime_ms();
    if (sk_db_query_number(&doctor->connections->db, sk_sql_doctor_select_time, SK_NO_VALUES,
                           &server_ms)) {
        sk_doctor_report_clock(doctor, requested_at_ms, server_ms);
    }
    if (check_schema(doctor)) {
        check_constraints(doctor);
        check_workers(doctor);
    }
}
