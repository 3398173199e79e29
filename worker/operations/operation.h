/*
 * The context of one operator action. An operation takes this and typed input, and either fills
 * in a typed result and returns true, or sets `error` and returns false.
 *
 * Operations never print, exit or keep global state, so threads may run them concurrently, each
 * with its own connections. They return with no transaction open and the statement timeout as
 * they found it. The adapter calls sk_require_current_schema before any that reads the tables;
 * those that write also reject a newer schema.
 */
#ifndef SK_WORKER_OPERATIONS_OPERATION_H
#define SK_WORKER_OPERATIONS_OPERATION_H

#include "worker/operations/display_text.h"
#include "worker/operations/error.h"
#include "worker/runtime/connections.h"

constexpr int SK_WAIT_DEFAULT_MS = 30'000;

/* The timeout of a statement that reads or updates every order of a sale. */
constexpr int SK_TABLE_SCAN_TIMEOUT_MS = 600'000;

typedef enum {
    SK_PROGRESS_STAGE, /* reported once, when a disruptive stage begins */
    SK_PROGRESS_STATUS /* reported many times a second; the adapter limits the rate */
} sk_progress_e;

typedef struct {
    sk_connections_t *connections;
    int64_t wait_ms; /* how long to wait for a worker or a build */
    void (*on_progress)(void *context, sk_progress_e kind, const char *message); /* may be null */
    void *progress_context;
    sk_error_t error;
} sk_operation_t;

/* Sets an error that concerns no input field, and returns false. */
#define sk_operation_fail(operation, code, ...)                                                    \
    sk_error_set(&(operation)->error, code, nullptr, __VA_ARGS__)

/* Sets SK_ERROR_UNAVAILABLE with sk_get_error() as the message, and returns false. */
bool sk_operation_fail_unavailable(sk_operation_t *operation);

/* Sets SK_ERROR_ABORTED, and returns false. */
bool sk_operation_abort(sk_operation_t *operation);

[[gnu::format(printf, 3, 4)]]
void sk_operation_report_progress(const sk_operation_t *operation, sk_progress_e kind,
                                  const char *format, ...);

/*
 * Reports `reason` as progress and sleeps for one polling interval. Returns false, at once, if
 * `wait_ms` has elapsed since `started_at_ms` on the monotonic clock.
 */
[[nodiscard]] bool sk_operation_wait_to_retry(const sk_operation_t *operation,
                                              int64_t started_at_ms, const char *reason);

/*
 * Runs sk_db_stream in its own snapshot, with SK_TABLE_SCAN_TIMEOUT_MS. An error that `on_page`
 * sets is kept; any other failure is SK_ERROR_UNAVAILABLE.
 */
[[nodiscard]] bool sk_operation_stream_query(sk_operation_t *operation, const char *sql,
                                             sk_values_t parameters, sk_db_page_f *on_page,
                                             void *context);

/* The parameter of a LIMIT clause. Zero means no limit. */
static inline sk_value_t
sk_bind_limit(int64_t limit)
{
    return sk_bind_null_if(limit == 0, sk_bind_bigint(limit));
}

void sk_sleep_ms(int64_t duration_ms);

#endif
