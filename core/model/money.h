/* Converts prices between decimal text and integers of minor units. */
#ifndef SK_CORE_MODEL_MONEY_H
#define SK_CORE_MODEL_MONEY_H

#include "core/base/buffer.h"

typedef struct {
    char text[32];
} sk_money_text_t;

/* The decimals of an upper-case ISO 4217 code, or -1 for a code that is not one. */
int sk_currency_get_decimals(sk_text_t code);

/*
 * Parses a price with at most `decimals` fractional digits and `max` minor units. Returns null, or
 * a static phrase that the caller prefixes with the parameter's name and value.
 */
[[nodiscard]] const char *sk_money_parse(sk_text_t text, int decimals, int64_t max,
                                         int64_t *minor_units);

/* Formats non-negative `minor_units`. If `decimals` is -1 (unknown currency), writes them as is. */
sk_money_text_t sk_money_format(int64_t minor_units, int decimals);

#endif
