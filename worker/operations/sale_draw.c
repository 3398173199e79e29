#include "worker/operations/sale_draw.h"

#include <openssl/crypto.h>

#include "clients/net/clock.h"
#include "core/base/text.h"
#include "generated/sql.h"
#include "worker/operations/sale_store.h"
#include "worker/postgres/sales.h"
#include "worker/postgres/schema.h"
#include "worker/redis/relay.h"

/* Fewer bytes could be guessed by someone who knows the seed. */
constexpr int RANDOMNESS_MIN = 16;

typedef struct {
    bool is_closed;
    bool has_randomness;
    bool has_other_randomness;
    bool is_drawn;
    bool is_ranked;
    bool is_ended;
} draw_state_t;

static bool
load_draw_state(sk_operation_t *operation, uint32_t sale, sk_text_t randomness, draw_state_t *state)
{
    PGresult *row = sk_db_query(&operation->connections->db, sk_sql_allocations_select_state,
                                SK_VALUES(sk_bind_int(sale)));

    *state = (draw_state_t){};
    if (row == nullptr) {
        return sk_operation_fail_unavailable(operation);
    }
    if (PQntuples(row) == 1) {
        sk_text_t stored = sk_db_get_text(row, 0, "randomness");
        *state = (draw_state_t){.is_closed = sk_db_get_number(row, 0, "is_closed"),
                                .has_randomness = stored.data != nullptr,
                                .has_other_randomness =
                                    stored.data != nullptr && !sk_text_equals(stored, randomness),
                                .is_drawn = sk_db_get_number(row, 0, "is_drawn"),
                                .is_ranked = sk_db_get_number(row, 0, "is_ranked"),
                                .is_ended = sk_db_get_number(row, 0, "is_ended")};
    }
    PQclear(row);
    return true;
}

/* Fails unless the sale is a draw whose time has come. */
static bool
load_due_draw(sk_operation_t *operation, uint32_t sale, sk_sale_details_t *details)
{
    const sk_sale_t *record = &details->config.record;
    char draw_at[SK_TIME_SIZE];

    if (!sk_sale_details_load(&operation->connections->db, sale, details)) {
        return sk_operation_fail_unavailable(operation);
    }
    if (record->allocation != SK_ALLOCATION_DRAW) {
        return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                 "%s has no draw: its allocation is %s", record->name,
                                 sk_allocation_get_name(record->allocation));
    }
    sk_text_format_time(draw_at, record->draw.at_ms);
    return details->now_ms >= record->draw.at_ms ||
           sk_operation_fail(operation, SK_ERROR_CONFLICT,
                             "the draw of %s is open for entries until %s", record->name, draw_at);
}

/* Waits for the close, or with `until_ranked` for every rank. `name` is the sale's. */
static bool
wait_for_draw(sk_operation_t *operation, uint32_t sale, const char *name, bool until_ranked)
{
    int64_t started_at_ms = sk_get_monotonic_ms();
    const char *reason =
        until_ranked ? "no worker has finished the draw yet" : "no worker has closed the draw yet";
    draw_state_t state;

    do {
        if (!load_draw_state(operation, sale, (sk_text_t){}, &state)) {
            return false;
        }
        if (state.is_ended && !state.is_drawn) {
            return sk_operation_fail(operation, SK_ERROR_CONFLICT, "%s ended before its draw",
                                     name);
        }
        if (until_ranked && !state.has_randomness) {
            return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                     "the draw has not run; it waits for `seckill sale draw %s "
                                     "--randomness HEX`",
                                     name);
        }
        if (until_ranked ? state.is_ranked : state.is_closed) {
            return true;
        }
    } while (sk_operation_wait_to_retry(operation, started_at_ms, reason));
    return sk_operation_fail(operation, until_ranked ? SK_ERROR_PENDING : SK_ERROR_UNAVAILABLE,
                             "%s; check that `seckill worker` is running, and try again", reason);
}

static bool
store_randomness(sk_operation_t *operation, uint32_t sale, sk_text_t randomness)
{
    sk_db_t *db = &operation->connections->db;
    sk_stored_sale_t locked;
    draw_state_t state;

    sk_db_begin(db, SK_DB_WRITE);
    bool ok = ((sk_schema_check(db) && sk_sale_lock(db, sale, &locked)) ||
               sk_operation_fail_unavailable(operation)) &&
              load_draw_state(operation, sale, randomness, &state) &&
              (!state.has_other_randomness ||
               sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                 "the draw of %s already has other randomness, and runs only once",
                                 locked.record.name));
    if (!ok) {
        sk_db_rollback(db);
        return false;
    }
    sk_db_execute(db, sk_sql_allocations_set_randomness,
                  SK_VALUES(sk_bind_int(sale), sk_bind_bytes(randomness)));
    return sk_db_commit(db) || sk_operation_fail_unavailable(operation);
}

/* Accepts either case, and white space around the digits, as a pasted value may have. */
static bool
parse_randomness(const char *hex, unsigned char bytes[SK_RANDOMNESS_MAX], size_t *len,
                 sk_error_t *error)
{
    char digits[2 * SK_RANDOMNESS_MAX + 1];

    if (hex == nullptr) {
        return sk_error_set(error, SK_ERROR_INVALID_INPUT, nullptr,
                            "the randomness is required, as in --randomness HEX");
    }
    return (sk_text_copy_plain(digits, sizeof(digits), sk_text_trim(sk_text_from_string(hex))) &&
            OPENSSL_hexstr2buf_ex(bytes, SK_RANDOMNESS_MAX, len, digits, '\0') == 1 &&
            *len >= RANDOMNESS_MIN) ||
           sk_error_set(error, SK_ERROR_INVALID_INPUT, "randomness",
                        "\"%s\" is not %d to %d bytes, each written as two hexadecimal digits",
                        sk_sanitize_string(hex).text, RANDOMNESS_MIN, SK_RANDOMNESS_MAX);
}

bool
sk_draw_sale(sk_operation_t *operation, uint32_t sale, const char *randomness_hex,
             sk_sale_details_t *result)
{
    const sk_sale_t *record = &result->config.record;
    unsigned char bytes[SK_RANDOMNESS_MAX];
    size_t len = 0;

    if (!parse_randomness(randomness_hex, bytes, &len, &operation->error) ||
        !load_due_draw(operation, sale, result)) {
        return false;
    }
    if (!record->draw.is_external) {
        return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                 "the draw of %s runs by itself, because it was created without "
                                 "--draw-randomness external",
                                 record->name);
    }
    return wait_for_draw(operation, sale, record->name, false) &&
           store_randomness(operation, sale, (sk_text_t){(const char *) bytes, len}) &&
           wait_for_draw(operation, sale, record->name, true) &&
           (sk_relay_catch_up(operation->connections, sale) ||
            sk_operation_fail(
                operation, SK_ERROR_PENDING,
                "the draw has run, but has not reached Redis; a worker will relay it: "
                "%s",
                sk_get_error())) &&
           sk_load_changed_sales(operation, &sale, 1, result);
}

typedef struct {
    sk_operation_t *operation;
    const sk_sale_t *sale;
    sk_json_t *json;
    sk_flush_f *flush;
    void *context;
    int64_t open_rank; /* of the entry whose lines are being written; zero before the first */
} report_writer_t;

static void
end_entry(const report_writer_t *writer)
{
    if (writer->open_rank != 0) {
        sk_json_end_array(writer->json);
        sk_json_end_object(writer->json);
    }
}

static bool
write_entries(void *context, const PGresult *page)
{
    report_writer_t *writer = context;
    sk_json_t *json = writer->json;
    int rank_column = sk_db_find_column(page, "rank");
    int entry_column = sk_db_find_column(page, "entry");
    int item_column = sk_db_find_column(page, "item");
    int quantity_column = sk_db_find_column(page, "quantity");

    for (int row = 0; row < PQntuples(page); row++) {
        int64_t rank = sk_db_get_number(page, row, rank_column);
        if (rank != writer->open_rank) {
            end_entry(writer);
            writer->open_rank = rank;
            sk_json_begin_object(json, nullptr);
            sk_json_write_text(json, "entry", sk_db_get_text(page, row, entry_column));
            sk_json_begin_array(json, "lines");
        }
        sk_json_begin_object(json, nullptr);
        sk_json_write_string(json, "item",
                             writer->sale->items[sk_db_get_number(page, row, item_column)].name);
        sk_json_write_number(json, "quantity", sk_db_get_number(page, row, quantity_column));
        sk_json_end_object(json);
    }
    return writer->flush(writer->context, json->out) || sk_operation_abort(writer->operation);
}

bool
sk_write_draw_report(sk_operation_t *operation, uint32_t sale, sk_json_t *json, sk_flush_f *flush,
                     void *context)
{
    sk_sale_details_t details;
    const sk_sale_t *record = &details.config.record;
    report_writer_t writer = {operation, record, json, flush, .context = context};

    /* The second load has the values that the draw made public. */
    if (!load_due_draw(operation, sale, &details) ||
        !wait_for_draw(operation, sale, record->name, true) ||
        !load_due_draw(operation, sale, &details)) {
        return false;
    }
    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "sale", record->name);
    sk_draw_write_members(json, &record->draw);
    sk_json_begin_array(json, "items");
    for (uint32_t i = 0; i < record->item_count; i++) {
        if (sk_item_is_removed(&record->items[i])) {
            continue;
        }
        sk_json_begin_object(json, nullptr);
        sk_json_write_string(json, "item", record->items[i].name);
        sk_json_write_number(json, "stock", details.drawn_stock[i]);
        sk_json_end_object(json);
    }
    sk_json_end_array(json);
    sk_json_begin_array(json, "entries");
    if (!sk_operation_stream_query(operation, sk_sql_allocations_select_report,
                                   SK_VALUES(sk_bind_int(sale), sk_bind_bigint(SK_RANK_UNDRAWN)),
                                   write_entries, &writer)) {
        return false;
    }
    end_entry(&writer);
    sk_json_end_array(json);
    sk_json_end_object(json);
    return true;
}
