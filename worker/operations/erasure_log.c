#include "worker/operations/erasure_log.h"

#include "core/protocol/change.h"
#include "generated/sql.h"
#include "worker/postgres/schema.h"

static void
append_erased_change(sk_buf_t *out, sk_change_t change)
{
    sk_order_t order = *change.order;

    memcpy(order.buyer, SK_ERASED_PREFIX, sizeof(SK_ERASED_PREFIX));
    sk_id_format(&order.id, order.buyer + strlen(SK_ERASED_PREFIX));
    order.pay_url[0] = '\0';
    change.order = &order;
    sk_change_append(out, &change);
}

/* Copies the bytes of every other change, so that they keep their version. */
static bool
rewrite_payload(sk_text_t payload, const char *buyer, sk_buf_t *out)
{
    sk_change_reader_t reader = {.in.rest = payload};
    size_t offset = 0;

    for (sk_change_t change; sk_change_read_next(&reader, &change);) {
        size_t end_offset = payload.len - reader.in.rest.len;
        if (change.order != nullptr &&
            (buyer == nullptr || strcmp(change.order->buyer, buyer) == 0)) {
            append_erased_change(out, change);
        } else {
            sk_buf_add(out, payload.data + offset, end_offset - offset);
        }
        offset = end_offset;
    }
    return sk_wire_is_complete(&reader.in);
}

static void
rewrite_row(sk_db_t *db, const char *buyer, int64_t sale, int64_t number, sk_text_t payload)
{
    sk_buf_t rewritten = {};

    if (!rewrite_payload(payload, buyer, &rewritten)) {
        sk_db_abort(db, "cannot decode the change log: unknown format");
    } else if (rewritten.failed) {
        sk_db_abort(db, "out of memory");
    } else if (!sk_text_equals(payload, sk_buf_get_text(&rewritten))) {
        sk_db_execute(db, sk_sql_erasures_update_change,
                      SK_VALUES(sk_bind_int(sale), sk_bind_bigint(number),
                                sk_bind_bytes(sk_buf_get_text(&rewritten))));
    }
    sk_buf_free(&rewritten);
}

bool
sk_erase_from_change_log(sk_db_t *db, const sk_erasure_scope_t *scope)
{
    sk_text_t buyer = scope->buyer != nullptr ? sk_text_from_string(scope->buyer) : (sk_text_t){};
    int64_t last_sale = scope->sale != 0 ? scope->sale : SK_SALE_NUMBER_MAX;
    int64_t sale = scope->sale;
    int64_t number = 0;
    bool ok = sk_format_activate(db);

    for (bool has_more = true; ok && has_more;) {
        sk_db_begin(db, SK_DB_WRITE);
        PGresult *rows =
            sk_db_query(db, sk_sql_erasures_select_changes,
                        SK_VALUES(sk_bind_int(sale), sk_bind_bigint(number), sk_bind_int(last_sale),
                                  sk_bind_bytes(buyer), sk_bind_time(scope->made_by_ms)));
        for (int row = 0; row < PQntuples(rows); row++) {
            sale = sk_db_get_number(rows, row, "sale");
            number = sk_db_get_number(rows, row, "number");
            rewrite_row(db, scope->buyer, sale, number, sk_db_get_text(rows, row, "payload"));
        }
        has_more = PQntuples(rows) > 0;
        PQclear(rows);
        ok = sk_db_commit(db);
    }
    return ok;
}
