/* The ids that a directive's repeatable parameter lists, such as merchant or account ids. */
#ifndef SK_CORE_PROVIDERS_ALLOWLIST_H
#define SK_CORE_PROVIDERS_ALLOWLIST_H

#include "core/base/text.h"

/* A zeroed list is empty. */
typedef struct {
    sk_buf_t ids; /* each followed by a space */
} sk_allowlist_t;

/* Returns false unless `id` is `prefix` followed by letters, digits and underscores. */
[[nodiscard]] bool sk_allowlist_add(sk_allowlist_t *list, const char *prefix, sk_text_t id);

/*
 * Returns null if `list` has `id`. Otherwise writes a message to `error` that names `id` and the
 * directive's `parameter`, and returns it.
 */
[[nodiscard]] const char *sk_allowlist_check(const sk_allowlist_t *list, const char *parameter,
                                             sk_text_t id, char error[SK_PARSE_ERROR_SIZE]);

void sk_allowlist_free(sk_allowlist_t *list);

#endif
