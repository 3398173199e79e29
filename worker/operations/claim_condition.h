/* Parses the CLAIM=VALUE conditions of --eligible and --early-access. */
#ifndef SK_WORKER_OPERATIONS_CLAIM_CONDITION_H
#define SK_WORKER_OPERATIONS_CLAIM_CONDITION_H

#include "core/base/buffer.h"

/* Copies a valid condition to `out`, or else calls sk_fail. Empty text is no condition. */
[[nodiscard]] bool sk_parse_claim_condition(sk_text_t text, char *out, size_t size);

#endif
