/*
 * A member of SK_KEY_CHANGED: the buyers whose orders one relay transaction changed. It consists of
 * the range of change log numbers that it applied, and a fingerprint for each change. Its score is
 * the last of those numbers.
 */
#ifndef SK_CORE_PROTOCOL_CHANGED_BUYERS_H
#define SK_CORE_PROTOCOL_CHANGED_BUYERS_H

#include "core/base/wire.h"

/* The number of members that Redis keeps. A reader that needs an older one detects the gap. */
constexpr int SK_CHANGED_BUYERS_RETAINED = 1024;

/* The same on every platform. A collision costs one unnecessary order lookup. */
uint32_t sk_buyer_get_fingerprint(const char *buyer);

/* Starts a member for the change log numbers in (`after`, `last`]. */
void sk_changed_buyers_begin(sk_buf_t *member, int64_t after, int64_t last);
void sk_changed_buyers_add(sk_buf_t *member, const char *buyer);

/*
 * Appends the member's fingerprints to `fingerprints` as uint32_t, and advances `applied` to its
 * last number. Returns false if it is malformed, or starts after `applied`.
 */
[[nodiscard]] bool sk_changed_buyers_read(sk_text_t member, int64_t *applied,
                                          sk_buf_t *fingerprints);

#endif
