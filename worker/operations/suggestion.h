/* Suggests the closest valid spelling of an unknown command, flag or JSON key. */
#ifndef SK_WORKER_OPERATIONS_SUGGESTION_H
#define SK_WORKER_OPERATIONS_SUGGESTION_H

#include "core/base/buffer.h"

/* Initialize only `input`, then add every candidate. */
typedef struct {
    sk_text_t input;
    size_t edit_distance;
    char hint[64]; /* "; did you mean ...?", or empty if no candidate is close */
} sk_suggestion_t;

/* `prefix` precedes the candidate in the hint, and is not compared. */
void sk_suggestion_add_candidate(sk_suggestion_t *suggestion, const char *prefix,
                                 const char *candidate);

static inline const char *
sk_suggestion_get_hint(const sk_suggestion_t *suggestion, const char *default_hint)
{
    return suggestion->hint[0] != '\0' ? suggestion->hint : default_hint;
}

#endif
