/* Percent-decoding, for URLs and forms. */
#ifndef SK_CORE_BASE_PERCENT_H
#define SK_CORE_BASE_PERCENT_H

#include "core/base/buffer.h"

/* Appends the decoded bytes, with `plus` for each '+'. False for a '%' without two hex digits. */
[[nodiscard]] bool sk_percent_decode(sk_buf_t *out, sk_text_t text, char plus);

#endif
