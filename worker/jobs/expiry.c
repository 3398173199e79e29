/*
 * Sends `expire` parts: through a delay queue for newly stored orders, and directly for overdue
 * rows.
 */
#include "worker/jobs/expiry.h"

#include "generated/sql.h"
#include "worker/amqp/broker.h"
#include "worker/jobs/availability.h"
#include "worker/runtime/thread.h"

constexpr int TICK_MS = 100;
constexpr int SWEEP_INTERVAL_MS = 200;

/* A delay queue deletes itself a day after it was last declared and its last message left. */
constexpr int REDECLARE_MS = 3600 * 1000;

typedef SK_LIST(sk_part_t) parts_t;

typedef struct {
    sk_thread_t *thread;
    SK_LIST(sk_delay_t) declared;
    int64_t redeclare_at_ms;
} sender_t;

static int
compare_delays(const void *a, const void *b)
{
    int64_t left = ((const sk_delay_t *) a)->delay_ms;
    int64_t right = ((const sk_delay_t *) b)->delay_ms;
    return (left > right) - (left < right);
}

static void
add_expire(parts_t *parts, int64_t sale, int64_t expiry)
{
    sk_part_t part = {SK_PART_EXPIRE, .expire = {(uint32_t) sale, expiry}};
    sk_list_add(parts, &part);
}

static bool
send_delayed(sender_t *sender, const sk_delay_t *delay, const parts_t *parts)
{
    sk_amqp_t *amqp = sender->thread->connections.amqp;
    sk_name_t exchange = sk_broker_format_delay_name(delay->delay_ms);

    if (sk_list_find(&sender->declared, delay, compare_delays) == nullptr) {
        if (!sk_broker_declare_delay(amqp, delay->delay_ms)) {
            return false;
        }
        sk_list_add(&sender->declared, delay);
        sk_list_sort(&sender->declared, compare_delays);
    }
    return sk_broker_send_via(amqp, exchange.text, sk_get_realtime_ms() + delay->delay_ms,
                              parts->at, parts->count);
}

/* One queue per delay, because a message expires only at the head of its queue. */
static bool
send_delays(sender_t *sender)
{
    sk_shared_t *shared = sender->thread->shared;
    parts_t parts = {};
    bool sent = true;

    sk_delays_t delays = sk_delays_drain(shared);

    sk_list_sort(&delays, compare_delays);
    for (size_t i = 0; i < delays.count && sent; i++) {
        const sk_delay_t *delay = &delays.at[i];
        add_expire(&parts, delay->sale, delay->expiry);
        if (i + 1 == delays.count || delay[1].delay_ms != delay->delay_ms) {
            sent = send_delayed(sender, delay, &parts);
            parts.count = 0;
        }
    }
    if (!sent || sk_get_monotonic_ms() >= sender->redeclare_at_ms) {
        sk_list_free(&sender->declared);
        sender->redeclare_at_ms = sk_get_monotonic_ms() + REDECLARE_MS;
    }
    sk_list_free(&parts);
    sk_list_free(&delays);
    return sent;
}

/* Holds no database lock while it publishes. */
static bool
sweep_overdue(sk_connections_t *connections)
{
    PGresult *rows = sk_db_query(&connections->db, sk_sql_expiries_select_overdue, SK_NO_VALUES);
    parts_t parts = {};
    sk_rows_t ids = {};

    for (int row = 0; row < PQntuples(rows); row++) {
        add_expire(&parts, sk_db_get_number(rows, row, "sale"), sk_db_get_number(rows, row, "id"));
        sk_rows_add(&ids, SK_VALUES(sk_bind_bigint(sk_db_get_number(rows, row, "id"))));
    }
    bool swept = rows != nullptr && sk_broker_send(connections->amqp, parts.at, parts.count) &&
                 sk_db_write_rows(&connections->db, sk_sql_expiries_postpone_sweep, &ids);
    sk_rows_free(&ids);
    sk_list_free(&parts);
    PQclear(rows);
    return swept;
}

void *
sk_expiry_main(void *argument)
{
    sender_t sender = {.thread = argument};
    sk_availability_t availability = {};
    int64_t sweep_at_ms = 0;

    while (sk_thread_sleep(sender.thread, TICK_MS)) {
        if (sk_get_monotonic_ms() >= sweep_at_ms) {
            sweep_at_ms = sk_get_monotonic_ms() + SWEEP_INTERVAL_MS;
            if (!sk_availability_confirm(&availability, &sender.thread->connections)) {
                sk_warn("holding expiry: %s", sk_get_error());
            }
            if (!sweep_overdue(&sender.thread->connections)) {
                sk_warn("cannot sweep overdue orders yet: %s", sk_get_error());
            }
        }
        if (!send_delays(&sender)) {
            sk_warn("leaving some expiries to the sweep: %s", sk_get_error());
        }
    }
    sk_list_free(&sender.declared);
    return nullptr;
}
