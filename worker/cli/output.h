/* Standard output, standard error and the exit codes. */
#ifndef SK_WORKER_CLI_OUTPUT_H
#define SK_WORKER_CLI_OUTPUT_H

#include "core/base/json_write.h"

/* These numbers are documented. */
typedef enum {
    SK_EXIT_OK = 0,
    SK_EXIT_CHECK_FAILED = 1,
    SK_EXIT_USAGE = 2,
    SK_EXIT_NOT_FOUND = 3,
    SK_EXIT_CONFLICT = 4,
    SK_EXIT_UNAVAILABLE = 5,
    SK_EXIT_PENDING = 6,
    SK_EXIT_SYSTEM = 7,
    SK_EXIT_CODE_COUNT
} sk_exit_e;

/* Writes a line to standard error. Pass unvalidated text through sk_sanitize_for_display. */
[[gnu::format(printf, 1, 2)]]
void sk_print_diagnostic(const char *format, ...);

/* Prints a diagnostic, and evaluates to `exit_code`. */
#define sk_report_failure(exit_code, ...) (sk_print_diagnostic(__VA_ARGS__), (exit_code))

/* Prints a diagnostic at most every two seconds, starting two seconds after the first call. */
[[gnu::format(printf, 1, 2)]]
void sk_print_progress(const char *format, ...);

/* Writes `buffer` to standard output and clears it. Reports a failure, as SK_EXIT_SYSTEM. */
[[nodiscard]] sk_exit_e sk_print_buffer(sk_buf_t *buffer);

/* Prints the writer's buffer and a newline, and frees the buffer. */
[[nodiscard]] sk_exit_e sk_print_json(sk_json_t *json);

/* Reports any write to standard output that has failed since the last report. */
[[nodiscard]] sk_exit_e sk_flush_output(void);

/* Returns the width of `text` in terminal columns. */
int sk_get_display_width(const char *text);

/* Prints `text`, padded with spaces to `width` terminal columns. */
void sk_print_padded(const char *text, int width);

#endif
