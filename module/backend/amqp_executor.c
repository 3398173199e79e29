/*
 * An AMQP executor publishes the jobs of one queue that arrived while it waited for the previous
 * confirms. Each queue has its own connection, because a stalled queue blocks a whole channel.
 */
#include "module/backend/amqp_executor.h"

#include <stdio.h>
#include <stdlib.h>

#include "clients/net/clock.h"
#include "core/protocol/probe.h"
#include "module/backend/amqp/operation.h"
#include "module/backend/deployment_check.h"
#include "module/backend/job_types.h"

/* How often an idle executor checks whether the broker has failed or recovered. */
constexpr int IDLE_CHECK_MS = 100;
constexpr int PROBE_TIMEOUT_MS = 1000;

/*
 * Failed batches of all AMQP executors in this process. The cause may be the node or an alarm, so
 * each failure makes every idle executor probe its own connection.
 */
static _Atomic uint64_t failure_count;

typedef struct {
    sk_amqp_t *amqp;
    uint64_t probed_failure_count; /* `failure_count` before the last confirmed probe */
    uint64_t checked_deployment_id;
} amqp_state_t;

static sk_name_t
format_executor_queue_name(const sk_executor_t *executor)
{
    return sk_format_queue_name(
        (uint32_t) (executor - &executor->pool->executors[SK_EXECUTOR_AMQP]));
}

static void
mark_queue_down(sk_executor_t *executor)
{
    const amqp_state_t *state = executor->state;
    char error[sizeof(sk_name_t) + SK_ERROR_SIZE];

    snprintf(error, sizeof(error), "%s: %s", format_executor_queue_name(executor).text,
             sk_amqp_get_error(state->amqp));
    sk_executor_set_health(executor, error);
}

[[nodiscard]] static bool
probe_queue(sk_amqp_t *amqp, sk_name_t queue)
{
    char storage[SK_PROBE_SIZE_MAX];
    sk_buf_t message = SK_BUF_ON(storage);

    sk_probe_encode(&message, 0, sk_get_realtime_ms());
    sk_publication_t probe = {SK_AMQP_EXCHANGE, queue.text, .body = sk_buf_get_text(&message)};
    return sk_amqp_publish(amqp, &probe, 1, sk_get_monotonic_ms() + PROBE_TIMEOUT_MS);
}

/*
 * A queue counts as down until the worker has declared the exchange, and after a failure until it
 * confirms a probe. A purchase would otherwise reserve stock, and hold a slot of the concurrency
 * limit that all sales share, only to get 503.
 */
static void
check_queue(sk_executor_t *executor)
{
    amqp_state_t *state = executor->state;
    sk_amqp_t *amqp = state->amqp;
    bool is_ready = sk_amqp_ensure_connected(amqp);

    if (is_ready && executor->health != SK_HEALTH_UP) {
        amqp_exchange_declare(sk_amqp_get_connection(amqp), SK_AMQP_CHANNEL,
                              amqp_cstring_bytes(SK_AMQP_EXCHANGE), amqp_cstring_bytes("direct"), 1,
                              1, 0, 0, amqp_empty_table);
        is_ready =
            sk_amqp_check_rpc(amqp, "looking for the exchange that \"seckill migrate\" declares");
        state->checked_deployment_id = 0;
    }
    is_ready = is_ready && sk_deployment_check_virtual_host(amqp, &state->checked_deployment_id);
    uint64_t current_count = failure_count;
    if (is_ready && state->probed_failure_count != current_count) {
        is_ready = probe_queue(amqp, format_executor_queue_name(executor));
        if (is_ready) {
            state->probed_failure_count = current_count;
        }
    }
    if (is_ready) {
        sk_executor_set_health(executor, nullptr);
    } else {
        mark_queue_down(executor);
    }
}

/* Fills `batch` and `publications` from `jobs`. Returns false if an allocation failed. */
[[nodiscard]] static bool
build_messages(const sk_job_queue_t *jobs, sk_publish_batch_t *batch,
               sk_publication_t *publications)
{
    bool is_complete = true;

    for (sk_job_t *job = jobs->first; job != nullptr; job = job->next) {
        job->message_index = sk_job_types[job->kind].amqp_operation->build(job, batch);
    }
    for (size_t i = 0; i < batch->message_count; i++) {
        const sk_outgoing_message_t *message = &batch->messages[i];
        publications[i] = (sk_publication_t){.exchange = SK_AMQP_EXCHANGE,
                                             .routing_key = message->routing_key.text,
                                             .body = sk_buf_get_text(&message->body)};
        is_complete &= !message->body.failed;
    }
    return is_complete;
}

static int64_t
get_latest_deadline_ms(const sk_job_queue_t *jobs)
{
    int64_t deadline_ms = 0;

    for (const sk_job_t *job = jobs->first; job != nullptr; job = job->next) {
        deadline_ms = job->deadline_ms > deadline_ms ? job->deadline_ms : deadline_ms;
    }
    return deadline_ms;
}

/*
 * Returns false if a message was nacked or left unconfirmed; a returned one says nothing about the
 * queue. If an allocation fails, nothing is sent and the jobs keep their outcomes.
 */
[[nodiscard]] static bool
publish_jobs(sk_amqp_t *amqp, const sk_job_queue_t *jobs)
{
    sk_publish_batch_t batch = {.messages = calloc(jobs->count, sizeof(sk_outgoing_message_t))};
    sk_publication_t *publications = calloc(jobs->count, sizeof(sk_publication_t));
    bool is_queue_healthy = true;

    if (batch.messages != nullptr && publications != nullptr &&
        build_messages(jobs, &batch, publications)) {
        (void) sk_amqp_publish(amqp, publications, batch.message_count,
                               get_latest_deadline_ms(jobs));
        for (sk_job_t *job = jobs->first; job != nullptr; job = job->next) {
            sk_publish_status_e status = publications[job->message_index].status;
            is_queue_healthy &= status == SK_PUBLISH_CONFIRMED || status == SK_PUBLISH_UNROUTED;
            sk_job_types[job->kind].amqp_operation->parse(job, status);
        }
    }
    for (size_t i = 0; batch.messages != nullptr && i < batch.message_count; i++) {
        sk_buf_free(&batch.messages[i].body);
    }
    free(batch.messages);
    free(publications);
    return is_queue_healthy;
}

static void
run_amqp_batch(sk_executor_t *executor, sk_job_queue_t *jobs)
{
    amqp_state_t *state = executor->state;

    if (jobs->count == 0 || executor->health != SK_HEALTH_UP) {
        check_queue(executor);
    }
    if (jobs->count > 0 && executor->health == SK_HEALTH_UP && !publish_jobs(state->amqp, jobs)) {
        failure_count++;
        if (sk_amqp_get_connection(state->amqp) == nullptr) {
            mark_queue_down(executor);
        } else {
            check_queue(executor);
        }
    }
    sk_executor_complete_jobs(executor, jobs);
    executor->idle_run_at_ms = sk_get_monotonic_ms() + IDLE_CHECK_MS;
}

static void *
create_amqp_state(const sk_thread_pool_t *pool)
{
    amqp_state_t *state = calloc(1, sizeof(*state));

    if (state == nullptr) {
        return nullptr;
    }
    state->amqp = sk_amqp_open(pool->amqp, 0, pool->stop_fd);
    if (state->amqp == nullptr) {
        free(state);
        return nullptr;
    }
    return state;
}

static void
free_amqp_state(void *data)
{
    amqp_state_t *state = data;

    sk_amqp_close(state->amqp);
    free(state);
}

const sk_executor_type_t sk_amqp_executor_type = {
    .activity = "publishing to the broker",
    .runs_at_startup = true,
    .create_state = create_amqp_state,
    .run_batch = run_amqp_batch,
    .free_state = free_amqp_state,
};
