/*
 * Parsers for the values of settings. On invalid input each calls sk_fail with a message that
 * quotes the value; the caller adds the field.
 */
#ifndef SK_WORKER_OPERATIONS_SETTING_VALUES_H
#define SK_WORKER_OPERATIONS_SETTING_VALUES_H

#include "worker/operations/sale_settings.h"

/* Parses `text` and stores it in the member of a setting that has a column. */
[[nodiscard]] bool sk_parse_setting(const sk_setting_t *setting, sk_text_t text, int64_t now_ms,
                                    sk_sale_config_t *config);

/* `min` and `max` are inclusive and not negative. */
[[nodiscard]] bool sk_parse_count(sk_text_t text, int64_t min, int64_t max, int64_t *count);

/* Converts a decimal price in `currency` to minor units. */
[[nodiscard]] bool sk_parse_price(sk_text_t text, const char *currency, int64_t *price);

/* Copies 1 to `size` - 1 bytes of UTF-8 without control characters, and a NUL. */
[[nodiscard]] bool sk_parse_plain_text(sk_text_t text, char *out, size_t size);

/* Calls sk_fail with `text`, quoted and sanitized, followed by `reason`. Returns false. */
bool sk_reject_value(sk_text_t text, const char *reason);

#endif
