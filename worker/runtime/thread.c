/* Shutdown, and the hand-off of delays between threads. */
#include "worker/runtime/thread.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

constexpr int DELAYS_MAX = 65536;

bool
sk_thread_is_stopping(const sk_thread_t *thread)
{
    return thread->shared->stopped_at_ms != 0;
}

bool
sk_thread_is_grace_expired(const sk_thread_t *thread, int64_t grace_ms)
{
    return thread->shared->newer_schema_version != 0 || thread->shared->foreign_error != nullptr ||
           (sk_thread_is_stopping(thread) &&
            sk_get_monotonic_ms() - thread->shared->stopped_at_ms >= grace_ms);
}

bool
sk_thread_sleep(const sk_thread_t *thread, int64_t duration_ms)
{
    if (thread->connections.is_foreign) {
        if (atomic_exchange(&thread->shared->foreign_error, thread->connections.foreign_error) ==
                nullptr &&
            !sk_thread_is_stopping(thread)) {
            kill(getpid(), SIGTERM);
        }
        return false;
    }
    if (duration_ms > 0) {
        poll(&(struct pollfd){thread->shared->stop_fd, POLLIN, 0}, 1, (int) duration_ms);
    }
    return !sk_thread_is_stopping(thread);
}

sk_delays_t
sk_delays_drain(sk_shared_t *shared)
{
    pthread_mutex_lock(&shared->delays_lock);
    sk_delays_t delays = shared->delays;
    shared->delays = (sk_delays_t){};
    pthread_mutex_unlock(&shared->delays_lock);
    return delays;
}

void
sk_delays_push(sk_shared_t *shared, sk_delay_t delay)
{
    pthread_mutex_lock(&shared->delays_lock);
    if (shared->delays.count < DELAYS_MAX) {
        sk_list_add(&shared->delays, &delay);
    }
    pthread_mutex_unlock(&shared->delays_lock);
}
