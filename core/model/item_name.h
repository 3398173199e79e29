/* Compares item names as a person reads them. Thread-safe. */
#ifndef SK_CORE_MODEL_ITEM_NAME_H
#define SK_CORE_MODEL_ITEM_NAME_H

#include "core/base/buffer.h"

/*
 * Whether `a` and `b` differ only in case, Unicode form, invisible characters, spacing, or the kind
 * of dash or apostrophe. False if either is not UTF-8 or is far longer than an item's name.
 */
[[nodiscard]] bool sk_item_names_are_equivalent(sk_text_t a, sk_text_t b);

#endif
