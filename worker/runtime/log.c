/* The log, and each thread's latest error. */
#include "worker/runtime/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base/text.h"
#include "clients/net/clock.h"

constexpr int LINE_SIZE = 1024;
constexpr int WARNING_INTERVAL_MS = 5000;

static bool is_enabled;
static thread_local char last_error[LINE_SIZE];
static thread_local struct {
    const char *format;
    int64_t suppressed_until_ms;
} warnings[16];

bool
sk_fail(const char *format, ...)
{
    char message[LINE_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    memcpy(last_error, message, strlen(message) + 1);
    return false;
}

const char *
sk_get_error(void)
{
    return last_error;
}

void
sk_log_enable(void)
{
    is_enabled = true;
}

static void
write_line(const char *level, const char *format, va_list args)
{
    char time[SK_TIME_SIZE];
    char line[LINE_SIZE];

    if (!is_enabled) {
        return;
    }
    vsnprintf(line, sizeof(line), format, args);
    for (char *character = line; *character != '\0'; character++) {
        *character = (unsigned char) *character < ' ' ? ' ' : *character;
    }
    sk_text_format_time(time, sk_get_realtime_ms());
    fprintf(stderr, "%s %s %s\n", time, level, line);
}

void
sk_log(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_line("info", format, args);
    va_end(args);
}

void
sk_warn(const char *format, ...)
{
    int64_t now_ms = sk_get_monotonic_ms();
    size_t oldest = 0;
    va_list args;

    for (size_t i = 0; i < SK_COUNT(warnings); i++) {
        if (warnings[i].format == format && now_ms < warnings[i].suppressed_until_ms) {
            return;
        }
        if (warnings[i].suppressed_until_ms < warnings[oldest].suppressed_until_ms) {
            oldest = i;
        }
    }
    warnings[oldest].format = format;
    warnings[oldest].suppressed_until_ms = now_ms + WARNING_INTERVAL_MS;
    va_start(args, format);
    write_line("warning", format, args);
    va_end(args);
}
