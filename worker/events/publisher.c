/*
 * Publishes shop events from the change log, at least once and in order, for the sales on this
 * worker's assigned queues.
 */
#include "worker/events/publisher.h"

#include <sys/param.h>

#include "generated/sql.h"
#include "worker/amqp/broker.h"
#include "worker/events/overflow.h"
#include "worker/events/reader.h"
#include "worker/runtime/thread.h"

constexpr int TICK_MS = 250;
constexpr int IDLE_POLL_MS = 1000;
constexpr int REFUSED_RETRY_MAX_MS = 8000;
constexpr int BATCH_EVENTS = 1024;
constexpr int BATCH_SALES = 256;

/*
 * An event costs the broker far more than an order. While the consumers apply more than BUSY_PER_S
 * orders and other parts a second, publishing is throttled to THROTTLED_EVENTS a second.
 */
constexpr int BUSY_PER_S = 2000;
constexpr int BUSY_WINDOW_MS = 250;
constexpr int BUSY_LINGER_MS = 1000;
constexpr int THROTTLED_EVENTS = 200;
constexpr int THROTTLED_SALES = 16;
constexpr int THROTTLED_TICK_MS = 1000;

typedef struct {
    sk_thread_t *thread;
    sk_buf_t bodies;
    SK_LIST(sk_publication_t) events;
    int64_t sampled_count;
    int64_t sampled_at_ms;
    int64_t busy_until_ms;
    /* Nonzero while a queue refuses events. The other queues receive every retry, so retry little.
     */
    int64_t refused_retry_ms;
} publisher_t;

/* `bodies` may be reallocated, so publish_events sets each event's body pointer. */
static bool
add_event(void *context, const char *type, sk_text_t json)
{
    publisher_t *publisher = context;
    sk_publication_t event = {SK_EVENTS_EXCHANGE, type, "application/json", .body.len = json.len};

    sk_buf_add(&publisher->bodies, json.data, json.len);
    sk_list_add(&publisher->events, &event);
    return !(publisher->bodies.failed || publisher->events.memory.failed) ||
           sk_fail("out of memory");
}

static bool
publish_events(publisher_t *publisher)
{
    sk_amqp_t *amqp = publisher->thread->connections.amqp;
    const char *body = publisher->bodies.data;

    for (size_t i = 0; i < publisher->events.count; i++) {
        publisher->events.at[i].body.data = body;
        body += publisher->events.at[i].body.len;
    }
    if (sk_broker_publish(amqp, publisher->events.at, publisher->events.count)) {
        publisher->refused_retry_ms = 0;
        return true;
    }
    for (size_t i = 0; i < publisher->events.count; i++) {
        if (publisher->events.at[i].status != SK_PUBLISH_REFUSED) {
            continue;
        }
        if (sk_events_resolve_overflow(amqp, &publisher->events.at[i])) {
            return sk_broker_publish(amqp, publisher->events.at, publisher->events.count);
        }
        publisher->refused_retry_ms =
            MIN(publisher->refused_retry_ms + IDLE_POLL_MS, REFUSED_RETRY_MAX_MS);
        break;
    }
    return false;
}

/* Sets `has_more` if unpublished events may remain. */
static bool
publish_batch(publisher_t *publisher, bool is_throttled, bool *has_more)
{
    sk_connections_t *connections = &publisher->thread->connections;
    size_t limit = publisher->refused_retry_ms > 0 ? 1
                   : is_throttled                  ? THROTTLED_EVENTS
                                                   : BATCH_EVENTS;
    int sale_limit = is_throttled ? THROTTLED_SALES : BATCH_SALES;
    PGresult *rows = sk_db_query(&connections->db, sk_sql_events_select_unpublished,
                                 SK_VALUES(sk_bind_int(publisher->thread->shared->assigned_queues),
                                           sk_bind_int(SK_QUEUE_COUNT), sk_bind_int(sale_limit)));
    sk_rows_t cursors = {};

    *has_more = PQntuples(rows) > 0;
    bool ok = rows != nullptr && (!*has_more || sk_broker_connect(connections->amqp));
    for (int row = 0; ok && row < PQntuples(rows) && publisher->events.count < limit; row++) {
        sk_event_cursor_t cursor = {(uint32_t) sk_db_get_number(rows, row, "sale"),
                                    sk_db_get_number(rows, row, "change"),
                                    sk_db_get_number(rows, row, "event")};
        ok = sk_events_read(&connections->db, &cursor, limit - publisher->events.count, add_event,
                            publisher);
        sk_rows_add(&cursors, SK_VALUES(sk_bind_int(cursor.sale), sk_bind_bigint(cursor.change),
                                        sk_bind_bigint(cursor.seq)));
    }
    *has_more = publisher->events.count >= limit ||
                (publisher->events.count > 0 && PQntuples(rows) == sale_limit);
    ok = ok && publish_events(publisher) &&
         sk_db_write_rows(&connections->db, sk_sql_events_update_cursors, &cursors);

    sk_rows_free(&cursors);
    sk_list_free(&publisher->events);
    sk_buf_free(&publisher->bodies);
    PQclear(rows);
    return ok;
}

static bool
are_consumers_busy(publisher_t *publisher, int64_t applied_count, int64_t now_ms)
{
    int64_t elapsed_ms = now_ms - publisher->sampled_at_ms;
    int64_t window_ms = elapsed_ms > BUSY_WINDOW_MS ? elapsed_ms : BUSY_WINDOW_MS;

    if ((applied_count - publisher->sampled_count) * 1000 > BUSY_PER_S * window_ms) {
        publisher->busy_until_ms = now_ms + BUSY_LINGER_MS;
    }
    if (elapsed_ms >= BUSY_WINDOW_MS) {
        publisher->sampled_count = applied_count;
        publisher->sampled_at_ms = now_ms;
    }
    return now_ms < publisher->busy_until_ms;
}

void *
sk_publisher_main(void *argument)
{
    publisher_t publisher = {.thread = argument};
    int64_t seen_count = 0;
    int64_t poll_at_ms = 0;
    int64_t sleep_ms = 0;
    bool has_more = false;

    while (publisher.thread->shared->settings->publishes_amqp_events &&
           sk_thread_sleep(publisher.thread, sleep_ms)) {
        int64_t now_ms = sk_get_monotonic_ms();
        int64_t applied_count = publisher.thread->shared->applied_count;
        bool is_throttled = are_consumers_busy(&publisher, applied_count, now_ms);

        sleep_ms = is_throttled ? THROTTLED_TICK_MS : TICK_MS;
        if (!has_more && applied_count == seen_count && now_ms < poll_at_ms) {
            continue;
        }
        seen_count = applied_count;
        poll_at_ms = now_ms + IDLE_POLL_MS;
        if (!publish_batch(&publisher, is_throttled, &has_more)) {
            sk_warn("cannot publish shop events yet: %s", sk_get_error());
            sleep_ms = MAX(IDLE_POLL_MS, publisher.refused_retry_ms);
        } else if (has_more && !is_throttled) {
            sleep_ms = 0;
        }
    }
    return nullptr;
}
