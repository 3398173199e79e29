/*
 * The state of one daemon thread, and the state that all threads share. sk_worker_run owns both,
 * and outlives every thread.
 */
#ifndef SK_WORKER_RUNTIME_THREAD_H
#define SK_WORKER_RUNTIME_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include "clients/net/clock.h"
#include "core/base/list.h"
#include "worker/runtime/connections.h"

constexpr unsigned SK_ALL_QUEUES = (1U << SK_QUEUE_COUNT) - 1;

/* An `expire` part to send through a delay queue. */
typedef struct {
    int64_t delay_ms;
    uint32_t sale;
    int64_t expiry;
} sk_delay_t;

typedef SK_LIST(sk_delay_t) sk_delays_t;

/* Written only by the queue's consumer. */
typedef struct {
    atomic_llong unapplied_count;      /* messages delivered and not yet applied */
    atomic_llong oldest_sent_at_ms;    /* of those messages; zero if there is none */
    atomic_llong undelivered_since_ms; /* when an undelivered probe was sent (monotonic), or zero */
} sk_queue_state_t;

typedef struct {
    const sk_settings_t *settings;
    atomic_llong stopped_at_ms;        /* zero until shutdown begins */
    int stop_fd;                       /* readable from then on */
    const char *_Atomic foreign_error; /* not null if a foreign server caused the shutdown */
    atomic_int newer_schema_version;   /* nonzero if it caused the shutdown */

    sk_queue_state_t queues[SK_QUEUE_COUNT];
    atomic_uint assigned_queues; /* bit N is set if queue N is assigned to this worker */
    atomic_bool is_only_worker;  /* as of the last heartbeat */
    atomic_llong backlog_age_ms; /* across all workers */
    atomic_llong applied_count;  /* orders and other parts, since startup */

    pthread_mutex_t delays_lock;
    sk_delays_t delays; /* from the consumers to the expiry thread */
} sk_shared_t;

typedef struct {
    sk_shared_t *shared;
    sk_connections_t connections;
    uint32_t queue; /* consumers only */
    pthread_t id;
} sk_thread_t;

bool sk_thread_is_stopping(const sk_thread_t *thread);

/* Whether shutdown began at least `grace_ms` ago, or allows no grace period. */
bool sk_thread_is_grace_expired(const sk_thread_t *thread, int64_t grace_ms);

/*
 * Sleeps for `duration_ms` or until shutdown begins. Returns false once it has begun. Begins it if
 * the thread has found that a server belongs to another deployment.
 */
bool sk_thread_sleep(const sk_thread_t *thread, int64_t duration_ms);

/* Moves every pending delay out of `shared`. The caller frees the list. */
sk_delays_t sk_delays_drain(sk_shared_t *shared);

/* Queues a delay for the expiry thread. If the list is full, the sweep sends it instead. */
void sk_delays_push(sk_shared_t *shared, sk_delay_t delay);

#endif
