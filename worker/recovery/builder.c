/* Advances every unfinished rebuild. */
#include "worker/recovery/builder.h"

#include "worker/recovery/rebuild.h"
#include "worker/runtime/thread.h"

constexpr int IDLE_INTERVAL_MS = 200;
constexpr int BUSY_INTERVAL_MS = 50;

void *
sk_builder_main(void *argument)
{
    sk_thread_t *thread = argument;
    sk_builder_t builder = {};
    int64_t sleep_ms = 0;

    while (sk_thread_sleep(thread, sleep_ms)) {
        bool ok = sk_builder_advance(&builder, &thread->connections, nullptr, 0);
        if (!ok) {
            sk_warn("cannot rebuild yet: %s", sk_get_error());
        }
        sleep_ms = !ok || builder.unfinished_count == 0 ? IDLE_INTERVAL_MS
                   : builder.has_progressed             ? 0
                                                        : BUSY_INTERVAL_MS;
    }
    sk_builder_free(&builder);
    return nullptr;
}
