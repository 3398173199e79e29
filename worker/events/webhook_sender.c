/*
 * Leases the cursors that are due, and runs a batch for each on one libcurl multi handle. Every
 * endpoint has its own share of the batches, so one that never responds delays no other. No
 * transaction is open while the thread waits for an endpoint.
 */
#include "worker/events/webhook_sender.h"

#include <sys/param.h>

#include "generated/sql.h"
#include "worker/events/webhook_batch.h"
#include "worker/runtime/thread.h"

constexpr int TICK_MS = 250;
constexpr int IDLE_POLL_MS = 1000;
constexpr int BACKLOG_POLL_MS = 10;
constexpr int SHUTDOWN_GRACE_MS = 500;
constexpr int ENDPOINT_BATCHES_MAX = 8;
constexpr int BATCHES_MAX = SK_WEBHOOK_ENDPOINTS_MAX * ENDPOINT_BATCHES_MAX;

typedef struct {
    sk_thread_t *thread;
    sk_db_t *db;
    CURLM *multi;
    int64_t poll_at_ms;
    int64_t resume_at_ms; /* after a failure of PostgreSQL */
    sk_webhook_batch_t batches[BATCHES_MAX];
} sender_t;

static bool
has_ended(const sk_webhook_batch_t *batch)
{
    return batch->endpoint != 0 && batch->request.curl == nullptr;
}

/* An `endpoint` of zero counts the unused batches. */
static int
count_batches(const sender_t *sender, int64_t endpoint)
{
    int count = 0;

    for (int i = 0; i < BATCHES_MAX; i++) {
        count += sender->batches[i].endpoint == endpoint;
    }
    return count;
}

/* Adds the rows of `due`, which is grouped by endpoint, for which a batch is available. */
static void
select_candidates(const sender_t *sender, const PGresult *due, sk_rows_t *candidates)
{
    size_t unused_count = (size_t) count_batches(sender, 0);
    int64_t endpoint = 0;
    int batch_count = 0;
    int64_t lease_id = 0;

    arc4random_buf(&lease_id, sizeof(lease_id));
    for (int row = 0; row < PQntuples(due) && candidates->count < unused_count; row++) {
        if (sk_db_get_number(due, row, "endpoint") != endpoint) {
            endpoint = sk_db_get_number(due, row, "endpoint");
            batch_count = count_batches(sender, endpoint);
        }
        if (batch_count++ < ENDPOINT_BATCHES_MAX) {
            sk_rows_add(candidates,
                        SK_VALUES(sk_bind_int(endpoint),
                                  sk_bind_int(sk_db_get_number(due, row, "sale")),
                                  sk_bind_bigint(lease_id), sk_bind_int(SK_WEBHOOK_LEASE_MS)));
        }
    }
}

static bool
start_due_batches(sender_t *sender)
{
    sk_rows_t candidates = {};

    sk_db_begin(sender->db, SK_DB_SNAPSHOT);
    PGresult *due = sk_db_query(sender->db, sk_sql_webhooks_select_due,
                                SK_VALUES(sk_bind_int(ENDPOINT_BATCHES_MAX)));
    bool ok = sk_db_commit(sender->db);
    select_candidates(sender, due, &candidates);
    PQclear(due);

    if (ok && candidates.count > 0) {
        int64_t leased_at_ms = sk_get_monotonic_ms();
        sk_db_begin(sender->db, SK_DB_WRITE);
        PGresult *leases = sk_db_query_rows(sender->db, sk_sql_webhooks_lease_cursors, &candidates);
        ok = sk_db_commit(sender->db);
        for (int i = 0, row = 0; ok && i < BATCHES_MAX && row < PQntuples(leases); i++) {
            if (sender->batches[i].endpoint == 0) {
                sk_webhook_batch_start(&sender->batches[i], sender->db, sender->multi, leases,
                                       row++, leased_at_ms);
            }
        }
        PQclear(leases);
    }
    sk_rows_free(&candidates);
    return ok;
}

/* After a failure the batches stay in memory, so that their events are not delivered again. */
static bool
store_ended_batches(sender_t *sender)
{
    bool has_begun = false;

    for (int i = 0; i < BATCHES_MAX; i++) {
        if (!has_ended(&sender->batches[i])) {
            continue;
        }
        if (!has_begun) {
            sk_db_begin(sender->db, SK_DB_WRITE);
            has_begun = true;
        }
        sk_webhook_batch_store(&sender->batches[i], sender->db);
    }
    if (!has_begun) {
        return true;
    }
    if (!sk_db_commit(sender->db)) {
        return false;
    }
    for (int i = 0; i < BATCHES_MAX; i++) {
        if (has_ended(&sender->batches[i])) {
            sk_webhook_batch_free(&sender->batches[i], sender->multi);
        }
    }
    sender->poll_at_ms = MIN(sender->poll_at_ms, sk_get_monotonic_ms() + BACKLOG_POLL_MS);
    return true;
}

/* Waits up to `timeout_ms` for network activity. Returns whether a request was still running. */
static bool
run_transfers(sender_t *sender, int64_t timeout_ms)
{
    bool is_stopping = sk_thread_is_stopping(sender->thread);
    struct curl_waitfd stop = {sender->thread->shared->stop_fd, CURL_WAIT_POLLIN, 0};
    int running_count = 0;
    int queued_count = 0;

    curl_multi_poll(sender->multi, &stop, is_stopping ? 0 : 1, (int) timeout_ms, nullptr);
    curl_multi_perform(sender->multi, &running_count);
    for (const CURLMsg *message;
         (message = curl_multi_info_read(sender->multi, &queued_count)) != nullptr;) {
        for (int i = 0; i < BATCHES_MAX; i++) {
            if (sender->batches[i].request.curl == message->easy_handle) {
                sk_webhook_batch_handle_response(&sender->batches[i], sender->multi,
                                                 message->data.result, !is_stopping);
                break;
            }
        }
    }
    return running_count > 0;
}

static void
deliver_until_shutdown(sender_t *sender)
{
    int64_t seen_count = 0;

    while (sk_thread_sleep(sender->thread, 0)) {
        int64_t now_ms = sk_get_monotonic_ms();
        int64_t applied_count = sender->thread->shared->applied_count;

        if (applied_count != seen_count) {
            seen_count = applied_count;
            sender->poll_at_ms = MIN(sender->poll_at_ms, now_ms + TICK_MS);
        }
        if (now_ms >= sender->resume_at_ms) {
            bool is_poll_due = now_ms >= sender->poll_at_ms;
            if (is_poll_due) {
                sender->poll_at_ms = now_ms + IDLE_POLL_MS;
            }
            /* A batch ends at its start if the endpoint takes none of its events' types. */
            if (!store_ended_batches(sender) ||
                (is_poll_due && !(start_due_batches(sender) && store_ended_batches(sender)))) {
                sk_warn("cannot deliver webhooks yet: %s", sk_get_error());
                sender->resume_at_ms = sk_get_monotonic_ms() + IDLE_POLL_MS;
            }
        }
        int64_t wait_ms = MAX(sender->poll_at_ms, sender->resume_at_ms) - sk_get_monotonic_ms();
        run_transfers(sender, wait_ms > 0 ? MIN(wait_ms, TICK_MS) : 0);
    }
}

/* Gives the running requests a grace period, and then hands every cursor to the other workers. */
static void
release_cursors(sender_t *sender)
{
    while (run_transfers(sender, BACKLOG_POLL_MS) &&
           !sk_thread_is_grace_expired(sender->thread, SHUTDOWN_GRACE_MS)) {
    }
    for (int i = 0; i < BATCHES_MAX; i++) {
        sk_webhook_request_close(&sender->batches[i].request, sender->multi);
    }
    if (!store_ended_batches(sender)) {
        sk_warn("the latest webhooks will be delivered again: %s", sk_get_error());
    }
    for (int i = 0; i < BATCHES_MAX; i++) {
        sk_webhook_batch_free(&sender->batches[i], sender->multi);
    }
}

void *
sk_webhook_sender_main(void *argument)
{
    sk_thread_t *thread = argument;
    sender_t sender = {.thread = thread, .db = &thread->connections.db};

    while ((sender.multi = curl_multi_init()) == nullptr) {
        sk_warn("cannot deliver webhooks yet: libcurl cannot start");
        if (!sk_thread_sleep(thread, IDLE_POLL_MS)) {
            return nullptr;
        }
    }
    curl_multi_setopt(sender.multi, CURLMOPT_MAXCONNECTS, (long) BATCHES_MAX);
    deliver_until_shutdown(&sender);
    release_cursors(&sender);
    curl_multi_cleanup(sender.multi);
    return nullptr;
}
