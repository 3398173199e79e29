/*
 * The payment provider interface. A provider is one file that defines an sk_provider_t, and one row
 * in provider.c. Each configured location has its own state, used by one thread at a time.
 */
#ifndef SK_CORE_PROVIDERS_PROVIDER_H
#define SK_CORE_PROVIDERS_PROVIDER_H

#include "core/model/notification.h"
#include "core/model/outcome.h"

typedef enum {
    SK_PARAMETER_TEXT,
    SK_PARAMETER_KEY_FILE,
    SK_PARAMETER_DURATION
} sk_parameter_type_e;

typedef struct {
    const char *prefix; /* such as "key=" */
    const char *syntax; /* such as "key=FILE", for error messages */
    sk_parameter_type_e type;
    bool is_required;
} sk_provider_parameter_t;

typedef struct {
    sk_text_t text;      /* for a key file, its content, which is erased after `configure` */
    int64_t duration_ms; /* for a duration; negative if it is malformed */
} sk_provider_value_t;

typedef struct {
    sk_text_t body;
    int64_t received_at_ms;
    /* Takes `context` and a lower-case name. Returns absent text for a missing header. */
    sk_text_t (*get_header)(const void *context, const char *name);
    const void *context;
} sk_provider_request_t;

typedef struct {
    unsigned status;
    const char *content_type;
    sk_buf_t body;
} sk_provider_response_t;

typedef struct {
    const char *name;
    const char *usage; /* the error message for an unknown parameter */
    const sk_provider_parameter_t *parameters;
    size_t parameter_count;
    size_t state_size;             /* the caller allocates the state, zeroed */
    const char *message_id_header; /* null, or the header that is the same in every retry */

    /* Called for each parameter of the directive, repeats included. Returns null or an error. */
    const char *(*configure)(void *state, size_t parameter_index, sk_provider_value_t value);

    /*
     * Returns SK_ACCEPTED after filling `notification`, SK_IGNORED for an irrelevant event, or a
     * refusal. `detail` is the cause of a refusal, or an optional warning for the log; it is valid
     * until the next call. A success or failure may leave the payment's id empty.
     */
    sk_outcome_e (*verify_and_parse)(void *state, const sk_provider_request_t *request,
                                     sk_notification_t *notification, const char **detail);

    /* Writes the response for any outcome, including rate limits and outages. `detail` may be null.
     */
    void (*write_response)(sk_outcome_e outcome, const char *detail,
                           sk_provider_response_t *response);

    /* Frees what the state owns, but not the state itself. */
    void (*free_state)(void *state);
} sk_provider_t;

/* Returns null for an unknown `name`. */
const sk_provider_t *sk_provider_find(sk_text_t name);

/* Initializes `notification`, calls `verify_and_parse`, and names a payment that has no id. */
[[nodiscard]] sk_outcome_e sk_provider_read_notification(const sk_provider_t *provider, void *state,
                                                         const sk_provider_request_t *request,
                                                         sk_notification_t *notification,
                                                         const char **detail);

#endif
