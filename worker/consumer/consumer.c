/*
 * Receives the messages of one queue, applies them and acknowledges them. A failure is retried
 * without requeueing, so messages never change order.
 */
#include "worker/consumer/consumer.h"

#include <poll.h>
#include <sys/param.h>

#include "worker/consumer/transaction.h"
#include "worker/amqp/broker.h"
#include "worker/consumer/subscription.h"
#include "worker/consumer/watchdog.h"

constexpr int IDLE_WAIT_MS = 200;
constexpr int RETRY_MS = 200;
constexpr int DRAIN_MS = 3000;

/*
 * The minimum interval between transactions, each of which costs as much as a few hundred orders.
 * It is longer from a weight of BUSY_WEIGHT. A message on an idle queue is applied at once.
 */
constexpr int INTERVAL_MS = 10;
constexpr int BUSY_WEIGHT = 8;
constexpr int BUSY_INTERVAL_MS = 80;
/* Each sale costs as much as ten orders. The maximum keeps an expiry less than a second late. */
constexpr int INTERVAL_PER_SALE_MS = 2;
constexpr int INTERVAL_MAX_MS = 400;
/* After a full transaction, poll this often for a backlog, which skips the interval. */
constexpr int BACKLOG_POLL_MS = 4;

/* How long to keep a queue that is assigned to another worker, or that this one fails to apply. */
constexpr int HANDOVER_MS = 2000;
constexpr int FAILING_HANDOVER_MS = 5000;
/* Without PostgreSQL, a worker cannot learn that another has started. */
constexpr int FAILING_ONLY_WORKER_HANDOVER_MS = 30000;

typedef struct {
    sk_thread_t *thread;
    sk_queue_state_t *state;
    sk_subscription_t subscription;
    sk_watchdog_t watchdog;
    size_t applied_count;  /* parts of the subscription */
    size_t delivery_index; /* of the delivery that contains the next part */
    size_t sale_count;     /* of the latest transaction */
    bool is_isolating;     /* one message per transaction, to find the invalid one */
    bool was_full;         /* the subscription, at the latest transaction */
    int64_t subscribed_at_ms;
    int64_t began_at_ms; /* of the latest attempt */
    int64_t next_transaction_at_ms;
    int64_t failing_since_ms;
} consumer_t;

static bool
handle_database_wait(void *context)
{
    consumer_t *consumer = context;

    sk_subscription_send_heartbeat(&consumer->subscription);
    return !sk_thread_is_grace_expired(consumer->thread, DRAIN_MS);
}

static void
publish_backlog(const consumer_t *consumer)
{
    const sk_subscription_t *subscription = &consumer->subscription;
    bool has_unapplied = consumer->delivery_index < subscription->deliveries.count;

    consumer->state->unapplied_count =
        (long long) (subscription->deliveries.count - consumer->delivery_index);
    consumer->state->oldest_sent_at_ms =
        has_unapplied ? subscription->deliveries.at[consumer->delivery_index].sent_at_ms : 0;
}

static void
reset_consumer(consumer_t *consumer)
{
    sk_subscription_clear(&consumer->subscription);
    consumer->applied_count = 0;
    consumer->delivery_index = 0;
    consumer->is_isolating = false;
    consumer->failing_since_ms = 0;
    publish_backlog(consumer);
}

static bool
apply_parts(consumer_t *consumer)
{
    sk_subscription_t *subscription = &consumer->subscription;

    while (consumer->applied_count < subscription->parts.count) {
        while (subscription->deliveries.at[consumer->delivery_index].parts_end <=
               consumer->applied_count) {
            consumer->delivery_index++;
        }
        sk_delivery_t *delivery = &subscription->deliveries.at[consumer->delivery_index];
        size_t end = consumer->is_isolating ? delivery->parts_end : subscription->parts.count;
        size_t count = delivery->must_park ? 1 : end - consumer->applied_count;

        publish_backlog(consumer);
        sk_apply_e outcome =
            sk_transaction_apply(consumer->thread, &subscription->parts.at[consumer->applied_count],
                                 &count, &consumer->sale_count);
        if (outcome == SK_APPLY_RETRY) {
            return false;
        }
        if (outcome == SK_APPLY_COMMITTED || delivery->must_park) {
            /* The valid parts of a parked message are applied, and are idempotent on replay. */
            consumer->applied_count += count;
        } else if (consumer->is_isolating) {
            sk_warn("parking a message: %s; see `seckill parked list`", sk_get_error());
            delivery->must_park = true;
        } else {
            consumer->is_isolating = true;
        }
    }
    return true;
}

static bool
park_messages(consumer_t *consumer)
{
    sk_amqp_t *publisher = consumer->thread->connections.amqp;

    for (size_t i = 0; i < consumer->subscription.deliveries.count; i++) {
        sk_delivery_t *delivery = &consumer->subscription.deliveries.at[i];
        if (delivery->must_park) {
            sk_subscription_send_heartbeat(&consumer->subscription);
            if (!sk_broker_publish_one(publisher, "", SK_PARKED_QUEUE, &delivery->body)) {
                return false;
            }
            delivery->must_park = false;
        }
    }
    return true;
}

/*
 * Disconnects, so that the broker activates the next consumer. Resubscribing makes this one last.
 */
static void
release_queue(consumer_t *consumer, const char *reason)
{
    sk_log("leaving queue %u to another worker: %s", consumer->thread->queue, reason);
    sk_amqp_disconnect(consumer->subscription.amqp, reason);
}

static void
wait_to_retry(consumer_t *consumer)
{
    int64_t handover_ms = consumer->thread->shared->is_only_worker ? FAILING_ONLY_WORKER_HANDOVER_MS
                                                                   : FAILING_HANDOVER_MS;
    int64_t now_ms = sk_get_monotonic_ms();

    sk_warn("queue %u is waiting: %s", consumer->thread->queue, sk_get_error());
    if (consumer->failing_since_ms == 0) {
        consumer->failing_since_ms = consumer->began_at_ms;
    }
    if (now_ms - consumer->failing_since_ms >= handover_ms) {
        release_queue(consumer, "this worker is failing");
    }
    poll(nullptr, 0, RETRY_MS);
    sk_subscription_send_heartbeat(&consumer->subscription);
}

static int64_t
compute_interval(const consumer_t *consumer)
{
    int64_t for_orders_ms =
        consumer->subscription.weight >= BUSY_WEIGHT ? BUSY_INTERVAL_MS : INTERVAL_MS;
    int64_t for_sales_ms = (int64_t) consumer->sale_count * INTERVAL_PER_SALE_MS;

    return MAX(for_orders_ms, MIN(for_sales_ms, INTERVAL_MAX_MS));
}

static void
process_deliveries(consumer_t *consumer)
{
    sk_thread_t *thread = consumer->thread;

    consumer->was_full = sk_subscription_is_full(&consumer->subscription);
    consumer->began_at_ms = sk_get_monotonic_ms();
    if (!apply_parts(consumer) || !park_messages(consumer)) {
        wait_to_retry(consumer);
        return;
    }
    if (consumer->subscription.parts.count > 0) {
        consumer->next_transaction_at_ms = consumer->began_at_ms + compute_interval(consumer);
    }
    sk_subscription_acknowledge(&consumer->subscription);
    reset_consumer(consumer);

    bool is_assigned = (thread->shared->assigned_queues >> thread->queue & 1) != 0;
    if (!is_assigned && consumer->began_at_ms - consumer->subscribed_at_ms >= HANDOVER_MS) {
        release_queue(consumer, "it is assigned to that worker");
    }
}

/* Returns false once the worker is stopping and the queue is drained. */
static bool
run_iteration(consumer_t *consumer)
{
    sk_thread_t *thread = consumer->thread;
    sk_subscription_t *subscription = &consumer->subscription;
    bool is_stopping = sk_thread_is_stopping(thread);

    if (!sk_subscription_is_subscribed(subscription)) {
        reset_consumer(consumer);
        if (!is_stopping && !sk_subscription_subscribe(subscription, thread->queue)) {
            sk_warn("cannot consume queue %u yet: %s", thread->queue, sk_get_error());
            sk_thread_sleep(thread, RETRY_MS);
        }
        consumer->subscribed_at_ms = sk_get_monotonic_ms();
        sk_watchdog_restart(&consumer->watchdog);
        return !is_stopping;
    }
    if (!sk_subscription_receive(
            subscription, subscription->deliveries.count > 0 || is_stopping ? 0 : IDLE_WAIT_MS)) {
        sk_warn("lost queue %u: %s", thread->queue, sk_get_error());
        return true;
    }
    if (subscription->deliveries.count == 0) {
        if (!is_stopping && !sk_watchdog_check(&consumer->watchdog)) {
            sk_amqp_disconnect(subscription->amqp, sk_get_error());
            sk_warn("resubscribing to queue %u: %s", thread->queue,
                    sk_amqp_get_error(subscription->amqp));
        }
        return !is_stopping;
    }
    sk_watchdog_reset(&consumer->watchdog);
    int64_t delay_ms = consumer->next_transaction_at_ms - sk_get_monotonic_ms();
    if (delay_ms > 0 && !is_stopping && !sk_subscription_is_full(subscription)) {
        sk_thread_sleep(thread, consumer->was_full ? MIN(delay_ms, BACKLOG_POLL_MS) : delay_ms);
    } else {
        process_deliveries(consumer);
    }
    return true;
}

void *
sk_consumer_main(void *argument)
{
    sk_thread_t *thread = argument;
    consumer_t consumer = {thread, .state = &thread->shared->queues[thread->queue],
                           .watchdog.thread = thread};

    sk_watchdog_reset(&consumer.watchdog);

    /* A separate connection: during an alarm, the broker blocks connections that publish. */
    while ((consumer.subscription.amqp =
                sk_amqp_open(&thread->connections.amqp_address, SK_HEARTBEAT_S, -1)) == nullptr) {
        if (!sk_thread_sleep(thread, RETRY_MS)) {
            return nullptr;
        }
    }
    thread->connections.db.on_wait = handle_database_wait;
    thread->connections.db.context = &consumer;
    while (!sk_thread_is_grace_expired(thread, DRAIN_MS) && run_iteration(&consumer)) {
    }
    thread->connections.db.on_wait = nullptr;
    reset_consumer(&consumer);
    sk_amqp_close(consumer.subscription.amqp);
    return nullptr;
}
