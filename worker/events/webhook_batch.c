#include "worker/events/webhook_batch.h"

#include <inttypes.h>
#include <stdio.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "core/protocol/change.h"
#include "generated/sql.h"
#include "worker/runtime/log.h"

constexpr int BATCH_EVENTS = 256;

/* No request starts later than this after the lease, so each ends well before the lease does. */
constexpr int BATCH_DURATION_MS = 5000;
static_assert(BATCH_DURATION_MS + SK_WEBHOOK_TIMEOUT_MS < SK_WEBHOOK_LEASE_MS);

/* The reader moves `end_cursor` past an event only after this returns. */
static bool
add_event(void *context, const char *type, sk_text_t json)
{
    sk_webhook_batch_t *batch = context;
    sk_webhook_event_t event = {batch->end_cursor, batch->bodies.len, json.len};

    if (batch->event_mask == 0 ||
        (batch->event_mask >> sk_event_find(sk_text_from_string(type)) & 1) != 0) {
        sk_buf_add(&batch->bodies, json.data, json.len);
        sk_list_add(&batch->events, &event);
    }
    return !(batch->bodies.failed || batch->events.memory.failed) || sk_fail("out of memory");
}

/* The cause is sk_get_error(). The URL is not logged, because it may contain a token. */
static void
record_failure(sk_webhook_batch_t *batch, int64_t retry_after_s)
{
    snprintf(batch->error, sizeof(batch->error), "%s", sk_get_error());
    if (!sk_text_is_utf8(sk_text_from_string(batch->error))) {
        snprintf(batch->error, sizeof(batch->error), "see the worker's log");
    }
    batch->failure_count++;
    batch->retry_delay_ms =
        sk_webhook_get_retry_delay_ms(batch->failure_count, retry_after_s, arc4random());
    sk_warn("cannot deliver the events of sale %" PRIu32 " to webhook endpoint %" PRId64 ": %s",
            batch->end_cursor.sale, batch->endpoint, sk_get_error());
}

static void
start_next_request(sk_webhook_batch_t *batch, CURLM *multi)
{
    if (batch->accepted_count == batch->events.count ||
        sk_get_monotonic_ms() - batch->leased_at_ms > BATCH_DURATION_MS) {
        return;
    }
    const sk_webhook_event_t *event = &batch->events.at[batch->accepted_count];
    sk_text_t body = {batch->bodies.data + event->body_offset, event->body_len};
    if (!sk_webhook_request_start(&batch->request, multi, batch->url, &batch->key, body)) {
        record_failure(batch, 0);
        sk_webhook_request_close(&batch->request, multi);
    }
}

void
sk_webhook_batch_start(sk_webhook_batch_t *batch, sk_db_t *db, CURLM *multi, const PGresult *leases,
                       int row, int64_t leased_at_ms)
{
    *batch = (sk_webhook_batch_t){
        .endpoint = sk_db_get_number(leases, row, "endpoint"),
        .event_mask = (uint64_t) sk_db_get_number(leases, row, "event_mask"),
        .lease_id = sk_db_get_number(leases, row, "lease_id"),
        .leased_at_ms = leased_at_ms,
        .end_cursor = {(uint32_t) sk_db_get_number(leases, row, "sale"),
                       sk_db_get_number(leases, row, "change"),
                       sk_db_get_number(leases, row, "event")},
        .failure_count = sk_db_get_number(leases, row, "failure_count"),
    };
    sk_db_copy_string(leases, row, "url", batch->url, sizeof(batch->url));

    /* An event that has been failing will probably fail again, so read little more than it. */
    size_t limit = batch->failure_count > 0 ? 1 : BATCH_EVENTS;
    if (!(sk_mac_init(&batch->key, sk_db_get_text(leases, row, "signing_key")) ||
          sk_fail("OpenSSL cannot load the signing key")) ||
        !sk_events_read(db, &batch->end_cursor, limit, add_event, batch)) {
        record_failure(batch, 0);
    } else if (batch->events.count == 0) {
        batch->failure_count = 0;
    } else {
        start_next_request(batch, multi);
    }
}

void
sk_webhook_batch_handle_response(sk_webhook_batch_t *batch, CURLM *multi, CURLcode code,
                                 bool may_continue)
{
    int64_t retry_after_s = 0;
    bool is_accepted = sk_webhook_request_check_response(&batch->request, code, &retry_after_s);

    sk_webhook_request_close(&batch->request, multi);
    if (!is_accepted) {
        record_failure(batch, retry_after_s);
        return;
    }
    batch->accepted_count++;
    batch->failure_count = 0;
    if (may_continue) {
        start_next_request(batch, multi);
    }
}

void
sk_webhook_batch_store(const sk_webhook_batch_t *batch, sk_db_t *db)
{
    const sk_event_cursor_t *cursor = batch->accepted_count < batch->events.count
                                          ? &batch->events.at[batch->accepted_count].cursor
                                          : &batch->end_cursor;
    bool has_failed = batch->error[0] != '\0';
    sk_value_t endpoint = sk_bind_int(batch->endpoint);
    sk_value_t sale = sk_bind_int(cursor->sale);

    /* A retry that was interrupted leaves the earlier failure on record. */
    if (has_failed || batch->failure_count == 0) {
        sk_db_execute(db, sk_sql_webhooks_update_cursor,
                      SK_VALUES(endpoint, sale, sk_bind_bigint(batch->lease_id),
                                sk_bind_bigint(cursor->change), sk_bind_bigint(cursor->seq),
                                sk_bind_int(batch->failure_count),
                                sk_bind_string(has_failed ? batch->error : nullptr),
                                sk_bind_int(batch->retry_delay_ms)));
    }
    sk_db_execute(db, sk_sql_webhooks_release_cursor,
                  SK_VALUES(endpoint, sale, sk_bind_bigint(batch->lease_id)));
}

void
sk_webhook_batch_free(sk_webhook_batch_t *batch, CURLM *multi)
{
    sk_webhook_request_close(&batch->request, multi);
    sk_mac_free(&batch->key);
    sk_list_free(&batch->events);
    sk_buf_free(&batch->bodies);
    *batch = (sk_webhook_batch_t){};
}
