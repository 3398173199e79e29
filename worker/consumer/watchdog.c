#include "worker/consumer/watchdog.h"

#include "worker/amqp/broker.h"

constexpr int IDLE_MS = 2000;
constexpr int DELIVERY_TIMEOUT_MS = 3000;
/* Each probe that reaches another worker makes that worker leave the queue, so they are repeated.
 */
constexpr int PROBE_INTERVAL_MS = 200;
/* Below SK_HEARTBEAT_S, since the consumer sends no heartbeat while it waits for the confirm. */
constexpr int CONFIRM_TIMEOUT_MS = 1000;

static atomic_llong *
get_undelivered_since(const sk_watchdog_t *watchdog)
{
    return &watchdog->thread->shared->queues[watchdog->thread->queue].undelivered_since_ms;
}

void
sk_watchdog_reset(sk_watchdog_t *watchdog)
{
    watchdog->probe_at_ms = sk_get_monotonic_ms() + IDLE_MS;
    watchdog->stalled_at_ms = 0;
    *get_undelivered_since(watchdog) = 0;
}

void
sk_watchdog_restart(sk_watchdog_t *watchdog)
{
    watchdog->stalled_at_ms = 0;
}

bool
sk_watchdog_check(sk_watchdog_t *watchdog)
{
    sk_thread_t *thread = watchdog->thread;
    sk_amqp_t *publisher = thread->connections.amqp;
    int64_t now_ms = sk_get_monotonic_ms();

    if ((thread->shared->assigned_queues >> thread->queue & 1) == 0) {
        sk_watchdog_reset(watchdog);
        return true;
    }
    if (watchdog->stalled_at_ms != 0 && now_ms >= watchdog->stalled_at_ms) {
        return sk_fail("no probe was delivered within %d ms", DELIVERY_TIMEOUT_MS);
    }
    if (now_ms < watchdog->probe_at_ms) {
        return true;
    }
    if (watchdog->stalled_at_ms == 0) {
        watchdog->stalled_at_ms = now_ms + DELIVERY_TIMEOUT_MS;
    }
    if (*get_undelivered_since(watchdog) == 0) {
        *get_undelivered_since(watchdog) = now_ms;
    }
    watchdog->probe_at_ms = now_ms + PROBE_INTERVAL_MS;

    /* An unconfirmed probe counts as undelivered, unless a resource alarm is what holds it up. */
    if (!sk_broker_probe_queue(publisher, thread->queue, CONFIRM_TIMEOUT_MS) &&
        sk_amqp_is_blocked(publisher)) {
        sk_watchdog_reset(watchdog);
    }
    return true;
}
