/* Converts the change log to shop events. */
#include "worker/events/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/protocol/change.h"
#include "generated/sql.h"
#include "worker/runtime/log.h"
#include "worker/postgres/sales.h"

typedef struct {
    sk_event_cursor_t *cursor;
    size_t remaining_count;
    sk_event_f *on_event;
    void *context;
    sk_db_t *db;
    sk_stored_sale_t sale;
    sk_buf_t json;
} event_reader_t;

static void
write_event(event_reader_t *event_reader, const sk_change_t *change, int64_t seq,
            int64_t made_at_ms)
{
    const sk_sale_t *sale = &event_reader->sale.record;
    sk_json_t json = sk_json_create_writer(&event_reader->json);
    char id[48];

    snprintf(id, sizeof(id), "evt_%" PRIu32 "_%" PRId64, sale->number, seq);
    sk_json_begin_object(&json, nullptr);
    sk_json_write_string(&json, "id", id);
    sk_json_write_string(&json, "sale", sale->number == 0 ? nullptr : sale->name);
    sk_json_write_number(&json, "seq", seq);
    sk_json_write_string(&json, "type", sk_event_get_name(change->event));
    sk_json_write_time(&json, "timestamp", made_at_ms);
    sk_json_begin_object(&json, "data");
    if (change->order != nullptr) {
        sk_json_begin_object(&json, "order");
        sk_order_write_members(&json, change->order, sale, made_at_ms);
        sk_json_end_object(&json);
    } else {
        sk_json_write_string(&json, "order", nullptr);
    }
    sk_json_write_string(&json, "buyer", change->order == nullptr ? nullptr : change->order->buyer);
    if (change->payment != nullptr) {
        sk_json_begin_object(&json, "payment");
        sk_payment_write_members(&json, change->payment);
        sk_json_end_object(&json);
    } else {
        sk_json_write_string(&json, "payment", nullptr);
    }
    if (change->event == SK_EVENT_DRAWN) {
        sk_json_begin_object(&json, "draw");
        sk_draw_write_members(&json, &sale->draw);
        sk_json_end_object(&json);
    }
    sk_json_end_object(&json);
    sk_json_end_object(&json);
}

static bool
read_row(event_reader_t *event_reader, const PGresult *rows, int row)
{
    sk_change_reader_t reader = {.in.rest = sk_db_get_text(rows, row, "payload")};
    int64_t seq =
        sk_db_get_number(rows, row, "last_event") - sk_db_get_number(rows, row, "event_count");
    int64_t made_at_ms = sk_db_get_number(rows, row, "made_at");
    sk_change_t change;

    event_reader->cursor->change = sk_db_get_number(rows, row, "number");
    while (event_reader->remaining_count > 0 && sk_change_read_next(&reader, &change)) {
        if (change.event == SK_EVENT_NONE || ++seq <= event_reader->cursor->seq) {
            continue;
        }
        /* The sale may have been loaded just before its draw. */
        if (change.event == SK_EVENT_DRAWN &&
            !sk_sale_load(event_reader->db, event_reader->cursor->sale, &event_reader->sale)) {
            return false;
        }
        sk_buf_clear(&event_reader->json);
        write_event(event_reader, &change, seq, made_at_ms);
        if (event_reader->json.failed) {
            return sk_fail("out of memory");
        }
        if (!event_reader->on_event(event_reader->context, sk_event_get_name(change.event),
                                    sk_buf_get_text(&event_reader->json))) {
            return false;
        }
        event_reader->cursor->seq = seq;
        event_reader->remaining_count--;
    }
    if (reader.in.failed ||
        (event_reader->remaining_count > 0 && seq != sk_db_get_number(rows, row, "last_event"))) {
        return sk_fail("cannot decode the change log of sale %u: unknown format",
                       event_reader->cursor->sale);
    }
    return true;
}

bool
sk_events_read(sk_db_t *db, sk_event_cursor_t *cursor, size_t limit, sk_event_f *on_event,
               void *context)
{
    event_reader_t event_reader = {cursor, limit, on_event, context, .db = db};
    bool ok = cursor->sale == 0 || sk_sale_load(db, cursor->sale, &event_reader.sale);

    for (bool has_more = true; ok && has_more && event_reader.remaining_count > 0;) {
        int64_t page_limit = event_reader.remaining_count < INT32_MAX
                                 ? (int64_t) event_reader.remaining_count
                                 : INT32_MAX;
        PGresult *rows =
            sk_db_query(db, sk_sql_changes_select_with_events,
                        SK_VALUES(sk_bind_int(cursor->sale), sk_bind_bigint(cursor->change),
                                  sk_bind_bigint(cursor->seq), sk_bind_int(page_limit)));
        ok = rows != nullptr;
        has_more = PQntuples(rows) > 0;
        for (int row = 0; ok && row < PQntuples(rows) && event_reader.remaining_count > 0; row++) {
            ok = read_row(&event_reader, rows, row);
        }
        PQclear(rows);
    }
    sk_buf_free(&event_reader.json);
    return ok;
}
