/* The error that an operation returns. Each adapter maps its code to an exit code or a status. */
#ifndef SK_WORKER_OPERATIONS_ERROR_H
#define SK_WORKER_OPERATIONS_ERROR_H

typedef enum {
    SK_ERROR_NONE,
    SK_ERROR_INVALID_INPUT,  /* nothing was changed */
    SK_ERROR_NOT_FOUND,      /* no such sale, order or message */
    SK_ERROR_CONFLICT,       /* not possible in the current state; nothing was changed */
    SK_ERROR_PARTIAL_RESULT, /* the result is valid, but differs from what was requested */
    SK_ERROR_UNAVAILABLE,    /* a server is unreachable or not set up */
    SK_ERROR_PENDING,        /* the change is durable, and a worker will complete it */
    SK_ERROR_ABORTED,        /* the caller's callback returned false */
    SK_ERROR_OUT_OF_MEMORY
} sk_error_code_e;

typedef struct {
    sk_error_code_e code;
    char field[48];     /* the JSON key of the invalid input, such as "items[1]"; may be empty */
    char message[2048]; /* safe to display; a field's message reads on from "FIELD: " */
} sk_error_t;

/*
 * Sets `error` and returns false. `field` may be null. Arguments may point into `error`. Pass
 * unvalidated text through sk_sanitize_for_display.
 */
[[gnu::format(printf, 4, 5)]]
bool sk_error_set(sk_error_t *error, sk_error_code_e code, const char *field, const char *format,
                  ...);

#endif
