#include "worker/operations/error.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

bool
sk_error_set(sk_error_t *error, sk_error_code_e code, const char *field, const char *format, ...)
{
    sk_error_t new_error = {.code = code};
    va_list arguments;

    assert(code != SK_ERROR_NONE);
    snprintf(new_error.field, sizeof(new_error.field), "%s", field != nullptr ? field : "");
    va_start(arguments, format);
    vsnprintf(new_error.message, sizeof(new_error.message), format, arguments);
    va_end(arguments);
    *error = new_error;
    return false;
}
