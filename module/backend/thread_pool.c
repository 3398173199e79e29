/* Schedules the executors on threads. thread_pool.h states the locking invariants. */
#include "module/backend/thread_pool.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>

#include "clients/net/clock.h"

constexpr int STOP_TIMEOUT_S = 2;
/* Bounds a sleep, since the next idle run of an executor that is running is not yet known. */
constexpr int SLEEP_MAX_MS = 100;

/* Requires the mutex. */
static bool
has_unattended_jobs(const sk_thread_pool_t *pool)
{
    for (size_t i = 0; i < SK_EXECUTOR_COUNT; i++) {
        if (!pool->executors[i].is_running && pool->executors[i].jobs.count > 0) {
            return true;
        }
    }
    return false;
}

/* Requires the mutex. If it returns null, `wake_ms` is when to check again. */
static sk_executor_t *
find_due_executor(sk_thread_pool_t *pool, int64_t now_ms, int64_t *wake_ms)
{
    *wake_ms = now_ms + SLEEP_MAX_MS;
    for (sk_executor_t *executor = pool->executors; executor < pool->executors + SK_EXECUTOR_COUNT;
         executor++) {
        if (executor->is_running || (executor->jobs.count == 0 && executor->idle_run_at_ms == 0)) {
            continue;
        }
        int64_t due_ms =
            executor->jobs.count > 0 ? executor->not_before_ms : executor->idle_run_at_ms;
        if (due_ms <= now_ms) {
            return executor;
        }
        *wake_ms = due_ms < *wake_ms ? due_ms : *wake_ms;
    }
    return nullptr;
}

/* Requires the mutex, and releases it while the executor runs. */
static void
run_executor(sk_thread_pool_t *pool, sk_executor_t *executor)
{
    sk_job_queue_t jobs = {};

    assert(!executor->is_running);
    sk_job_queue_splice(&jobs, &executor->jobs);
    executor->is_running = true;
    bool needs_wakeup = has_unattended_jobs(pool);
    pthread_mutex_unlock(&pool->mutex);

    if (needs_wakeup) {
        eventfd_write(pool->work_fd, 1);
    }
    executor->type->run_batch(executor, &jobs);

    pthread_mutex_lock(&pool->mutex);
    sk_job_queue_splice(&jobs, &executor->jobs);
    executor->jobs = jobs;
    executor->is_running = false;
}

static void *
run_thread(void *argument)
{
    sk_thread_pool_t *pool = argument;

    pthread_mutex_lock(&pool->mutex);
    while (!pool->is_stopping) {
        int64_t now_ms = sk_get_monotonic_ms();
        int64_t wake_ms;
        sk_executor_t *executor = find_due_executor(pool, now_ms, &wake_ms);

        if (executor != nullptr) {
            run_executor(pool, executor);
        } else {
            pthread_mutex_unlock(&pool->mutex);
            epoll_wait(pool->epoll_fd, &(struct epoll_event){}, 1, (int) (wake_ms - now_ms));
            pthread_mutex_lock(&pool->mutex);
        }
    }
    bool is_last = --pool->live_thread_count == 0;
    pthread_mutex_unlock(&pool->mutex);

    /* On a pool thread, because closing a connection may block. */
    for (size_t i = 0; is_last && i < SK_EXECUTOR_COUNT; i++) {
        if (pool->executors[i].state != nullptr) {
            pool->executors[i].type->free_state(pool->executors[i].state);
        }
    }
    return nullptr;
}

static bool
add_to_epoll(int epoll_fd, int fd, uint32_t events)
{
    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events}) == 0;
}

/* An edge-triggered `work_fd` wakes only the thread that slept last, whose CPU cache is warmest. */
static bool
open_descriptors(sk_thread_pool_t *pool)
{
    return (pool->stop_fd = eventfd(0, EFD_CLOEXEC)) != -1 &&
           (pool->completion_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) != -1 &&
           (pool->work_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) != -1 &&

           (pool->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) != -1 &&

           add_to_epoll(pool->epoll_fd, pool->stop_fd, EPOLLIN) &&
           add_to_epoll(pool->epoll_fd, pool->work_fd, EPOLLIN | EPOLLET);
}

static int
start_threads(sk_thread_pool_t *pool)
{
    for (; pool->started_thread_count < SK_EXECUTOR_COUNT; pool->started_thread_count++) {
        int error =
            pthread_create(&pool->threads[pool->started_thread_count], nullptr, run_thread, pool);
        if (error != 0) {
            return error;
        }
        pthread_setname_np(pool->threads[pool->started_thread_count], "seckill backend");
    }
    return 0;
}

int
sk_thread_pool_start(sk_thread_pool_t *pool,
                     const sk_executor_type_t *const types[SK_EXECUTOR_COUNT],
                     const sk_address_t *redis, const sk_address_t *amqp)
{
    *pool =
        (sk_thread_pool_t){.redis = redis, .amqp = amqp, .live_thread_count = SK_EXECUTOR_COUNT};
    pthread_mutex_init(&pool->mutex, nullptr);
    if (!open_descriptors(pool)) {
        return errno;
    }
    for (size_t i = 0; i < SK_EXECUTOR_COUNT; i++) {
        pool->executors[i].pool = pool;
        pool->executors[i].type = types[i];
        pool->executors[i].idle_run_at_ms = types[i]->runs_at_startup ? sk_get_monotonic_ms() : 0;
        if (types[i]->create_state == nullptr) {
            continue;
        }
        pool->executors[i].state = types[i]->create_state(pool);
        if (pool->executors[i].state == nullptr) {
            return ENOMEM;
        }
    }

    /*
     * nginx's signals must interrupt the event loop, so the threads inherit a mask that blocks
     * them.
     */
    sigset_t blocked_mask;
    sigset_t previous_mask;
    sigfillset(&blocked_mask);
    sigdelset(&blocked_mask, SIGSEGV);
    sigdelset(&blocked_mask, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked_mask, &previous_mask);
    int error = start_threads(pool);
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    return error;
}

bool
sk_thread_pool_stop(sk_thread_pool_t *pool)
{
    struct timespec deadline;

    pthread_mutex_lock(&pool->mutex);
    pool->is_stopping = true;
    pthread_mutex_unlock(&pool->mutex);
    eventfd_write(pool->stop_fd, 1);

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += STOP_TIMEOUT_S;
    for (size_t i = 0; i < pool->started_thread_count; i++) {
        if (pthread_timedjoin_np(pool->threads[i], nullptr, &deadline) != 0) {
            return false;
        }
    }
    return true;
}

void
sk_thread_pool_submit(sk_thread_pool_t *pool, sk_executor_e target, sk_job_queue_t *jobs)
{
    sk_executor_t *executor = &pool->executors[target];

    if (jobs->count == 0) {
        return;
    }
    pthread_mutex_lock(&pool->mutex);
    bool was_idle = !executor->is_running && executor->jobs.count == 0;
    sk_job_queue_splice(&executor->jobs, jobs);
    pthread_mutex_unlock(&pool->mutex);
    if (was_idle) {
        eventfd_write(pool->work_fd, 1);
    }
}

sk_job_queue_t
sk_thread_pool_collect_completed(sk_thread_pool_t *pool)
{
    sk_job_queue_t jobs = {};

    /* Reset before the queue is emptied: in the other order, a wakeup could be lost. */
    eventfd_read(pool->completion_fd, &(eventfd_t){});
    pthread_mutex_lock(&pool->mutex);
    sk_job_queue_splice(&jobs, &pool->completed_jobs);
    pthread_mutex_unlock(&pool->mutex);
    return jobs;
}

void
sk_executor_forward_jobs(sk_executor_t *executor, sk_executor_e target, sk_job_queue_t *jobs)
{
    pthread_mutex_lock(&executor->pool->mutex);
    sk_job_queue_splice(&executor->pool->executors[target].jobs, jobs);
    pthread_mutex_unlock(&executor->pool->mutex);
}

void
sk_executor_complete_jobs(sk_executor_t *executor, sk_job_queue_t *jobs)
{
    sk_thread_pool_t *pool = executor->pool;

    if (jobs->count == 0) {
        return;
    }
    pthread_mutex_lock(&pool->mutex);
    bool needs_wakeup = pool->completed_jobs.count == 0;
    sk_job_queue_splice(&pool->completed_jobs, jobs);
    pthread_mutex_unlock(&pool->mutex);
    if (needs_wakeup) {
        eventfd_write(pool->completion_fd, 1);
    }
}

void
sk_executor_set_health(sk_executor_t *executor, const char *error)
{
    if (error != nullptr) {
        pthread_mutex_lock(&executor->pool->mutex);
        snprintf(executor->error, sizeof(executor->error), "%s", error);
        pthread_mutex_unlock(&executor->pool->mutex);
    }
    executor->health = error == nullptr ? SK_HEALTH_UP : SK_HEALTH_DOWN;
}

void
sk_executor_copy_error(sk_executor_t *executor, char out[SK_ERROR_SIZE])
{
    pthread_mutex_lock(&executor->pool->mutex);
    memcpy(out, executor->error, SK_ERROR_SIZE);
    pthread_mutex_unlock(&executor->pool->mutex);
}
