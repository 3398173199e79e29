/*
 * The thread pool of one nginx worker process. An executor is a job queue with its own server
 * connection. There are as many threads as executors, so a blocked executor delays no other. Any
 * thread runs any executor that is due, so a purchase passes from Redis to the broker without
 * waking a second thread.
 *
 * Locking invariants:
 *
 * 1. `mutex` protects `is_stopping`, `live_thread_count`, `completed_jobs`, and each executor's
 * `is_running`, `jobs` and `error`. It is never held during I/O or while an executor runs, so the
 * event loop never waits for a server through it.
 *
 * 2. The thread that sets an executor's `is_running` has exclusive use of its `state`,
 * `not_before_ms` and `idle_run_at_ms` until it clears the flag. Other threads read the two times
 * only under `mutex`, while the flag is clear.
 *
 * 3. A job is in one queue at a time, and belongs to the holder of that queue. A thread accesses
 * only its jobs and their immutable sales: never a request, an nginx pool, a timer or shared
 * memory.
 *
 * 4. `health` is atomic. All other members are constant after sk_thread_pool_start.
 *
 * The functions below acquire `mutex` themselves.
 */
#ifndef SK_MODULE_BACKEND_THREAD_POOL_H
#define SK_MODULE_BACKEND_THREAD_POOL_H

#include <pthread.h>

#include "clients/net/address.h"
#include "core/protocol/keys.h"
#include "module/backend/job.h"

/* In order of priority, so that purchases in progress finish before new ones start. */
typedef enum {
    SK_EXECUTOR_AMQP, /* the first of one for each queue, so that a stalled queue delays no other */
    SK_EXECUTOR_REDIS = SK_EXECUTOR_AMQP + SK_QUEUE_COUNT,
    SK_EXECUTOR_CACHE_REFRESH, /* separate, so that reading a thousand sales delays no purchase */
    SK_EXECUTOR_JWKS,
    SK_EXECUTOR_COUNT
} sk_executor_e;

typedef enum {
    SK_HEALTH_UNKNOWN,
    SK_HEALTH_UP,
    SK_HEALTH_DOWN
} sk_health_e;

typedef struct sk_thread_pool_s sk_thread_pool_t;
typedef struct sk_executor_s sk_executor_t;

typedef struct {
    const char *activity; /* for the error log */
    bool runs_at_startup; /* without jobs, to connect before the first one arrives */

    /* Optional, as is `free_state`. Allocates the state without I/O, or returns null. */
    void *(*create_state)(const sk_thread_pool_t *pool);

    /* Processes one batch. Jobs left in `jobs` return to the front of the executor's queue. */
    void (*run_batch)(sk_executor_t *executor, sk_job_queue_t *jobs);
    void (*free_state)(void *state);
} sk_executor_type_t;

struct sk_executor_s {
    sk_thread_pool_t *pool;
    const sk_executor_type_t *type;
    _Atomic sk_health_e health;

    void *state;
    int64_t not_before_ms;  /* queued jobs wait until this monotonic time */
    int64_t idle_run_at_ms; /* when to run even without jobs; zero for never */

    bool is_running;
    sk_job_queue_t jobs;
    char error[SK_ERROR_SIZE];
};

struct sk_thread_pool_s {
    const sk_address_t *redis;
    const sk_address_t *amqp;
    int stop_fd;       /* readable once the threads must stop */
    int completion_fd; /* readable when the event loop must collect completed jobs */
    int work_fd;       /* each write wakes one thread */
    int epoll_fd;      /* idle threads wait here for stop_fd and work_fd */
    size_t started_thread_count;
    pthread_t threads[SK_EXECUTOR_COUNT];

    pthread_mutex_t mutex;
    bool is_stopping;
    size_t live_thread_count;
    sk_executor_t executors[SK_EXECUTOR_COUNT];
    sk_job_queue_t completed_jobs;
};

/* For the event loop. */

/* Returns zero or an errno value. The addresses must outlive the pool. */
[[nodiscard]] int sk_thread_pool_start(sk_thread_pool_t *pool,
                                       const sk_executor_type_t *const types[SK_EXECUTOR_COUNT],
                                       const sk_address_t *redis, const sk_address_t *amqp);

/* Returns false if a thread did not exit in time, as one that is resolving a host name may not. */
[[nodiscard]] bool sk_thread_pool_stop(sk_thread_pool_t *pool);

/* Moves `jobs` to the queue of the executor `target`. */
void sk_thread_pool_submit(sk_thread_pool_t *pool, sk_executor_e target, sk_job_queue_t *jobs);

/* Removes and returns the completed jobs. Call it when `completion_fd` is readable. */
sk_job_queue_t sk_thread_pool_collect_completed(sk_thread_pool_t *pool);
void sk_executor_copy_error(sk_executor_t *executor, char out[SK_ERROR_SIZE]);

/* For the thread that runs `executor`. */

/* Returns `jobs` to the event loop, which may free them and their sales immediately. */
void sk_executor_complete_jobs(sk_executor_t *executor, sk_job_queue_t *jobs);

/* Moves `jobs` to the executor `target`. Wakes no thread, since the caller is about to be idle. */
void sk_executor_forward_jobs(sk_executor_t *executor, sk_executor_e target, sk_job_queue_t *jobs);

/* `error` is null if the server is usable. */
void sk_executor_set_health(sk_executor_t *executor, const char *error);

#endif
