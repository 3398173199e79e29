/*
 * Checks that an idle subscription still delivers. A broker node that is cut off from its peers
 * keeps its connections and reports empty queues, so only a message can show that it is stalled.
 */
#ifndef SK_WORKER_CONSUMER_WATCHDOG_H
#define SK_WORKER_CONSUMER_WATCHDOG_H

#include "worker/runtime/thread.h"

/* All times are monotonic. */
typedef struct {
    sk_thread_t *thread;
    int64_t probe_at_ms;
    int64_t stalled_at_ms; /* the deadline of this subscription's first probe; zero before it */
} sk_watchdog_t;

/* Records a delivery, which shows that the subscription works. */
void sk_watchdog_reset(sk_watchdog_t *watchdog);

/* Gives a new subscription a whole timeout. The queue's backlog age keeps counting. */
void sk_watchdog_restart(sk_watchdog_t *watchdog);

/*
 * Call it while nothing is delivered. If the queue is assigned to this worker, publishes a probe
 * when one is due. Fails if the probes have not been delivered in time.
 */
[[nodiscard]] bool sk_watchdog_check(sk_watchdog_t *watchdog);

#endif
