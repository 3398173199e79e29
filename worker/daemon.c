/* Starts the threads, and stops them on a signal. Owns their shared state. */
#include "worker/daemon.h"

#include <curl/curl.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "worker/auditor.h"
#include "worker/consumer/consumer.h"
#include "worker/events/publisher.h"
#include "worker/events/webhook_sender.h"
#include "worker/jobs/allocator.h"
#include "worker/jobs/expiry.h"
#include "worker/jobs/stats.h"
#include "worker/postgres/schema.h"
#include "worker/recovery/builder.h"
#include "worker/recovery/reconciler.h"
#include "worker/runtime/deployment.h"
#include "worker/runtime/thread.h"

constexpr int SHUTDOWN_GRACE_MS = 1000;
constexpr int STANDBY_INTERVAL_NS = 200'000'000;

static bool
should_keep_waiting(void *thread)
{
    return !sk_thread_is_grace_expired(thread, SHUTDOWN_GRACE_MS);
}

static const struct {
    const char *name;
    void *(*main)(void *);
} roles[] = {
    {"builder", sk_builder_main}, {"reconciler", sk_reconciler_main},
    {"expiry", sk_expiry_main},   {"publisher", sk_publisher_main},
    {"stats", sk_stats_main},     {"allocator", sk_allocator_main},
    {"auditor", sk_auditor_main}, {"webhooks", sk_webhook_sender_main},
};

#define THREAD_COUNT (SK_QUEUE_COUNT + SK_COUNT(roles))

static bool
start_thread(sk_thread_t *threads, size_t index)
{
    bool is_consumer = index < SK_QUEUE_COUNT;
    sk_thread_t *thread = &threads[index];

    thread->queue = (uint32_t) index;
    thread->connections.db.on_wait = should_keep_waiting;
    thread->connections.db.context = thread;
    int error =
        pthread_create(&thread->id, nullptr,
                       is_consumer ? sk_consumer_main : roles[index - SK_QUEUE_COUNT].main, thread);
    if (error != 0) {
        return sk_fail("cannot start a thread: %s", strerror(error));
    }
    pthread_setname_np(thread->id, is_consumer ? "consumer" : roles[index - SK_QUEUE_COUNT].name);
    return true;
}

typedef enum {
    STARTUP_READY,
    STARTUP_INTERRUPTED,
    STARTUP_FAILED
} startup_e;

/* Orders can be stored without Redis, which each thread checks before it first uses it. */
static bool
check_deployment(sk_connections_t *connections)
{
    return sk_deployment_load(connections) && sk_deployment_check_broker(connections) &&
           (sk_deployment_check_redis(connections) || !connections->is_foreign);
}

/* Waits until this release may write. Until then, it consumes and modifies nothing. */
static startup_e
wait_until_active(sk_connections_t *connections, const sigset_t *signals)
{
    sk_db_t *db = &connections->db;
    bool has_waited = false;

    do {
        int version = 0;
        if (sk_schema_get_version(db, &version) && sk_schema_check_version(version) &&
            check_deployment(connections) && sk_db_check_standby(db) && sk_format_activate(db)) {
            if (has_waited) {
                sk_log("leaving standby");
            }
            return STARTUP_READY;
        }
        if (version > sk_schema_get_latest_version() || connections->is_foreign) {
            return STARTUP_FAILED;
        }
        sk_warn("standing by: %s", sk_get_error());
        has_waited = true;
    } while (sigtimedwait(signals, nullptr, &(struct timespec){.tv_nsec = STANDBY_INTERVAL_NS}) <
             0);
    return STARTUP_INTERRUPTED;
}

static bool
run_until_signal(sk_shared_t *shared, sk_thread_t *threads)
{
    sigset_t signals;
    size_t started_count = 0;
    int signal_number;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    /* A shell starts its background jobs with SIGINT ignored. */
    signal(SIGINT, SIG_DFL);

    sk_log("worker %s started", SK_VERSION);
    startup_e startup = wait_until_active(&threads[0].connections, &signals);
    for (size_t i = 1; i < THREAD_COUNT; i++) {
        memcpy(threads[i].connections.deployment_id, threads[0].connections.deployment_id,
               SK_DEPLOYMENT_ID_LEN);
    }
    while (startup == STARTUP_READY && started_count < THREAD_COUNT &&
           start_thread(threads, started_count)) {
        started_count++;
    }
    if (started_count == THREAD_COUNT) {
        sigwait(&signals, &signal_number);
        sk_log("stopping; a second signal exits at once");
    }
    shared->stopped_at_ms = sk_get_monotonic_ms();
    eventfd_write(shared->stop_fd, 1);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    for (size_t i = 0; i < started_count; i++) {
        pthread_join(threads[i].id, nullptr);
    }
    sk_log("worker stopped");
    if (shared->foreign_error != nullptr) {
        return sk_fail("%s", shared->foreign_error);
    }
    if (shared->newer_schema_version != 0) {
        return sk_schema_check_version(shared->newer_schema_version);
    }
    return startup == STARTUP_INTERRUPTED || started_count == THREAD_COUNT;
}

bool
sk_worker_run(const sk_settings_t *settings)
{
    sk_shared_t shared = {.settings = settings,
                          .stop_fd = eventfd(0, EFD_CLOEXEC),
                          .assigned_queues = SK_ALL_QUEUES,
                          .delays_lock = PTHREAD_MUTEX_INITIALIZER};
    sk_thread_t *threads = calloc(THREAD_COUNT, sizeof(sk_thread_t));

    if (threads == nullptr || shared.stop_fd < 0) {
        free(threads);
        return sk_fail("cannot start: %s", strerror(errno));
    }
    sk_log_enable();
#ifdef M_MMAP_THRESHOLD
    /* Retain the buffers that each transaction frees, so that the next causes no page faults. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif

    bool ok = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK || sk_fail("cannot start libcurl");
    for (size_t i = 0; ok && i < THREAD_COUNT; i++) {
        threads[i].shared = &shared;
        ok = sk_connections_open(&threads[i].connections, settings);
    }
    ok = ok && run_until_signal(&shared, threads);
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        sk_connections_close(&threads[i].connections);
    }
    sk_list_free(&shared.delays);
    close(shared.stop_fd);
    free(threads);
    return ok;
}
