/* Makes unvalidated text safe to quote in a message. */
#ifndef SK_WORKER_OPERATIONS_DISPLAY_TEXT_H
#define SK_WORKER_OPERATIONS_DISPLAY_TEXT_H

#include "core/base/buffer.h"

typedef struct {
    char text[512];
} sk_display_text_t;

/* Redacts passwords, escapes control characters and invalid UTF-8 as \xNN, and truncates. */
sk_display_text_t sk_sanitize_for_display(sk_text_t text);

static inline sk_display_text_t
sk_sanitize_string(const char *string)
{
    return sk_sanitize_for_display(sk_text_from_string(string));
}

#endif
