#include "worker/cli/output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#include "clients/net/clock.h"

constexpr int PROGRESS_INTERVAL_MS = 2000;
constexpr int MEASURED_CHARACTERS_MAX = 512;

static void
write_diagnostic(const char *format, va_list arguments)
{
    /* Keeps the two streams in order when they share a file. sk_flush_output reports a failure. */
    fflush(stdout);
    fputs("seckill: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void
sk_print_diagnostic(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_diagnostic(format, arguments);
    va_end(arguments);
}

void
sk_print_progress(const char *format, ...)
{
    static int64_t due_at_ms;
    int64_t now_ms = sk_get_monotonic_ms();

    if (now_ms < due_at_ms) {
        return;
    }
    if (due_at_ms != 0) {
        va_list arguments;
        va_start(arguments, format);
        write_diagnostic(format, arguments);
        va_end(arguments);
    }
    due_at_ms = now_ms + PROGRESS_INTERVAL_MS;
}

static sk_exit_e
check_output(void)
{
    if (!ferror(stdout)) {
        return SK_EXIT_OK;
    }
    int error_number = errno;
    /* A reader such as head closes the pipe on purpose. */
    if (error_number != EPIPE) {
        sk_print_diagnostic("the output is incomplete: %s", strerror(error_number));
    }
    clearerr(stdout);
    return SK_EXIT_SYSTEM;
}

sk_exit_e
sk_print_buffer(sk_buf_t *buffer)
{
    if (buffer->failed) {
        return sk_report_failure(SK_EXIT_SYSTEM, "out of memory");
    }
    if (buffer->len > 0) {
        fwrite(buffer->data, 1, buffer->len, stdout);
    }
    sk_buf_clear(buffer);
    return check_output();
}

sk_exit_e
sk_print_json(sk_json_t *json)
{
    sk_buf_add_string(json->out, "\n");
    sk_exit_e exit_code = sk_print_buffer(json->out);
    sk_buf_free(json->out);
    return exit_code;
}

sk_exit_e
sk_flush_output(void)
{
    fflush(stdout);
    return check_output();
}

int
sk_get_display_width(const char *text)
{
    wchar_t characters[MEASURED_CHARACTERS_MAX];
    size_t count = mbstowcs(characters, text, SK_COUNT(characters));
    int width = count < SK_COUNT(characters) ? wcswidth(characters, count) : -1;

    return width < 0 ? (int) strlen(text) : width;
}

void
sk_print_padded(const char *text, int width)
{
    int text_width = sk_get_display_width(text);

    printf("%s%*s", text, text_width < width ? width - text_width : 0, "");
}
