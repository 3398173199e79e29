/*
 * The delivery of one sale's next events to one endpoint, one request at a time, under a lease on
 * their cursor.
 */
#ifndef SK_WORKER_EVENTS_WEBHOOK_BATCH_H
#define SK_WORKER_EVENTS_WEBHOOK_BATCH_H

#include "core/base/list.h"
#include "core/protocol/webhook.h"
#include "worker/events/reader.h"
#include "worker/events/webhook_request.h"

constexpr int SK_WEBHOOK_LEASE_MS = 30'000;

typedef struct {
    sk_event_cursor_t cursor; /* from which this event is read again */
    size_t body_offset;
    size_t body_len;
} sk_webhook_event_t;

/* A zeroed batch is unused. One in use must not move; it has ended once no request is running. */
typedef struct {
    int64_t endpoint;
    char url[SK_WEBHOOK_URL_MAX + 1];
    sk_mac_t key;
    uint64_t event_mask;
    int64_t lease_id;
    int64_t leased_at_ms; /* monotonic */

    SK_LIST(sk_webhook_event_t) events;
    sk_buf_t bodies;
    sk_event_cursor_t end_cursor;
    size_t accepted_count;
    sk_webhook_request_t request;

    int64_t failure_count; /* of the next event */
    int64_t retry_delay_ms;
    char error[CURL_ERROR_SIZE]; /* empty unless the batch ended with a failure */
} sk_webhook_batch_t;

/*
 * Reads the events after the cursor in `row` of webhooks/lease_cursors.sql, and starts the first
 * request. A failure ends the batch, and is retried like a failed request.
 */
void sk_webhook_batch_start(sk_webhook_batch_t *batch, sk_db_t *db, CURLM *multi,
                            const PGresult *leases, int row, int64_t leased_at_ms);

/* Handles the end of the running request. If `may_continue`, starts the next or ends the batch. */
void sk_webhook_batch_handle_response(sk_webhook_batch_t *batch, CURLM *multi, CURLcode code,
                                      bool may_continue);

/* In the current transaction, stores the batch's progress and ends its lease. */
void sk_webhook_batch_store(const sk_webhook_batch_t *batch, sk_db_t *db);

/* Cancels any running request, and leaves the batch unused. */
void sk_webhook_batch_free(sk_webhook_batch_t *batch, CURLM *multi);

#endif
