/* Exponential backoff with jitter, for reconnecting. A zeroed value means no delay. */
#ifndef SK_CORE_BASE_BACKOFF_H
#define SK_CORE_BASE_BACKOFF_H

#include <stdint.h>

constexpr int SK_BACKOFF_FIRST_MS = 20;
constexpr int SK_BACKOFF_MAX_MS = 500;

typedef struct {
    int64_t step_ms;
    int64_t until_ms;
} sk_backoff_t;

/* Doubles the delay and subtracts up to half of it, so that clients do not retry in step. */
static inline void
sk_backoff_extend(sk_backoff_t *backoff, int64_t now_ms, uint64_t random)
{
    int64_t step_ms = backoff->step_ms == 0 ? SK_BACKOFF_FIRST_MS : backoff->step_ms * 2;

    backoff->step_ms = step_ms < SK_BACKOFF_MAX_MS ? step_ms : SK_BACKOFF_MAX_MS;
    int64_t jitter_ms = (int64_t) (random % (uint64_t) (backoff->step_ms / 2 + 1));
    backoff->until_ms = now_ms + backoff->step_ms - jitter_ms;
}

#endif
