/* Uncached readings of the system clocks. */
#ifndef SK_CLIENTS_NET_CLOCK_H
#define SK_CLIENTS_NET_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t
sk_clock_get_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Every deadline is on this clock. */
static inline int64_t
sk_get_monotonic_ms(void)
{
    return sk_clock_get_ns(CLOCK_MONOTONIC) / 1000000;
}

static inline int64_t
sk_get_realtime_ms(void)
{
    return sk_clock_get_ns(CLOCK_REALTIME) / 1000000;
}

#endif
