/* Logging to standard error, and the thread-local description of the latest failure. */
#ifndef SK_WORKER_RUNTIME_LOG_H
#define SK_WORKER_RUNTIME_LOG_H

/* Sets the calling thread's error and returns false. An argument may be sk_get_error(). */
[[gnu::format(printf, 1, 2)]]
bool sk_fail(const char *format, ...);

/* The error set by the last function in worker/ that failed on this thread. */
const char *sk_get_error(void);

/* Logging is off until this is called, so that operator commands print only their own output. */
void sk_log_enable(void);

[[gnu::format(printf, 1, 2)]]
void sk_log(const char *format, ...);

/* Logs a warning, rate-limited to one every 5 s for each thread and `format`. */
[[gnu::format(printf, 1, 2)]]
void sk_warn(const char *format, ...);

#endif
