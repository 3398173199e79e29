#include "worker/operations/operation.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "clients/net/clock.h"

constexpr int POLL_INTERVAL_MIN_MS = 10;
constexpr int POLL_INTERVAL_MAX_MS = 200;

bool
sk_operation_fail_unavailable(sk_operation_t *operation)
{
    return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE, "%s", sk_get_error());
}

bool
sk_operation_abort(sk_operation_t *operation)
{
    return sk_operation_fail(operation, SK_ERROR_ABORTED, "the caller stopped the operation");
}

void
sk_operation_report_progress(const sk_operation_t *operation, sk_progress_e kind,
                             const char *format, ...)
{
    char message[sizeof(operation->error.message)];
    va_list arguments;

    if (operation->on_progress == nullptr) {
        return;
    }
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    operation->on_progress(operation->progress_context, kind, message);
}

bool
sk_operation_wait_to_retry(const sk_operation_t *operation, int64_t started_at_ms,
                           const char *reason)
{
    int64_t elapsed_ms = sk_get_monotonic_ms() - started_at_ms;

    if (elapsed_ms >= operation->wait_ms) {
        return false;
    }
    sk_operation_report_progress(operation, SK_PROGRESS_STATUS, "waiting: %s", reason);
    sk_sleep_ms(MIN(POLL_INTERVAL_MIN_MS + elapsed_ms / 10, POLL_INTERVAL_MAX_MS));
    return true;
}

bool
sk_operation_stream_query(sk_operation_t *operation, const char *sql, sk_values_t parameters,
                          sk_db_page_f *on_page, void *context)
{
    sk_db_t *db = &operation->connections->db;
    int64_t saved_timeout_ms = db->timeout_ms;

    operation->error.code = SK_ERROR_NONE;
    db->timeout_ms = SK_TABLE_SCAN_TIMEOUT_MS;
    bool is_complete =
        sk_db_begin(db, SK_DB_SNAPSHOT) && sk_db_stream(db, sql, parameters, on_page, context);
    sk_db_rollback(db);
    db->timeout_ms = saved_timeout_ms;
    if (!is_complete && operation->error.code == SK_ERROR_NONE) {
        return sk_operation_fail_unavailable(operation);
    }
    return is_complete;
}

void
sk_sleep_ms(int64_t duration_ms)
{
    struct timespec duration = {duration_ms / 1000, duration_ms % 1000 * 1'000'000};

    nanosleep(&duration, nullptr);
}
