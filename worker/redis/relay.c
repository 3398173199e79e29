/*
 * The relay. One pipeline WATCHes each sale's applied number and reads the holds that may be freed.
 * A second applies the changes and advances that number, in one MULTI.
 */
#include "worker/redis/relay.h"

#include "core/model/batch.h"
#include "core/protocol/change.h"
#include "generated/sql.h"
#include "core/base/list.h"
#include "worker/redis/changed_buyers.h"
#include "worker/redis/sale_cache.h"
#include "worker/redis/epoch.h"

/*
 * EXEC clears every WATCH, so sales that share a round trip must also share a MULTI. WATCH takes
 * quadratic time in the number of keys, which limits the group size.
 */
constexpr int GROUP_MAX = 32;

/* Sorts a buyer's closed orders as orders/select_past.sql does. */
typedef struct {
    uint32_t ordinal;
    sk_id_t id;
} past_key_t;

/* The hold of a buyer whose order the span closes or amends, tracked through the span. */
typedef struct {
    char buyer[SK_BUYER_MAX + 1];
    bool is_freed;
    sk_id_t order;   /* the order that the hold refers to */
    past_key_t past; /* the buyer's latest closed order; known only with `needs_past` */
} hold_t;

typedef struct {
    const sk_span_t *span;
    SK_LIST(hold_t) holds; /* sorted by buyer */
    size_t state_index;    /* reply indexes in the WATCH pipeline */
    size_t holds_index;
    size_t past_index;
    bool needs_past;
    bool has_old_record; /* the span has settings that an older release logged */
    bool needs_catch_up; /* Redis needs other rows than these, or the transaction was aborted */
} relay_t;

static bool
releases_hold(const sk_change_t *change)
{
    return change->kind == SK_CHANGE_RELEASE ||
           (change->kind == SK_CHANGE_ORDER && !sk_order_has_hold(change->order));
}

/* With max_units, a paid order can close after a later order of its buyer has. */
static bool
may_close_older_order(const sk_change_t *change)
{
    return change->kind == SK_CHANGE_ORDER && change->order->sequence != 0 &&
           (change->order->state == SK_ORDER_REFUNDED ||
            change->order->state == SK_ORDER_CANCELLED);
}

static past_key_t
get_past_key(const sk_order_t *order)
{
    uint32_t ordinal = order->attempt * (SK_WITHDRAWALS_MAX + 1) + order->withdrawal_count;

    return (past_key_t){2 * ordinal + (order->pay_by_ms != 0), order->id};
}

/* Validates the span, and collects the holds that it may free. */
static bool
scan_span(relay_t *relay)
{
    sk_change_reader_t reader = {.in.rest = relay->span->payloads};
    sk_change_t change;
    size_t unique_count = 0;

    while (sk_change_read_next(&reader, &change)) {
        relay->needs_past |= change.kind == SK_CHANGE_AMEND || may_close_older_order(&change);
        if (releases_hold(&change) || change.kind == SK_CHANGE_AMEND) {
            hold_t hold = {};
            memcpy(hold.buyer, change.order->buyer, sizeof(hold.buyer));
            sk_list_add(&relay->holds, &hold);
        } else if (change.kind == SK_CHANGE_RECORD) {
            sk_sale_t record;
            relay->has_old_record |= !sk_sale_decode(change.record, &record);
        }
    }
    sk_list_sort(&relay->holds, sk_compare_strings);
    for (size_t i = 0; i < relay->holds.count; i++) {
        if (unique_count == 0 ||
            strcmp(relay->holds.at[i].buyer, relay->holds.at[unique_count - 1].buyer) != 0) {
            relay->holds.at[unique_count++] = relay->holds.at[i];
        }
    }
    relay->holds.count = unique_count;
    if (!sk_wire_is_complete(&reader.in)) {
        return sk_fail("cannot decode the change log of sale %u: unknown format",
                       relay->span->sale);
    }
    return !relay->holds.memory.failed || sk_fail("out of memory");
}

static size_t
append_buyers_query(const relay_t *relay, sk_pipeline_t *watch, sk_key_e kind)
{
    size_t reply_index = sk_pipeline_add_key_command(
        watch, "HMGET", sk_format_epoch_key(kind, relay->span->sale, relay->span->epoch));

    for (size_t i = 0; i < relay->holds.count; i++) {
        sk_pipeline_append_string(watch, relay->holds.at[i].buyer);
    }
    return reply_index;
}

static void
append_watch(relay_t *relay, sk_pipeline_t *watch)
{
    const sk_span_t *span = relay->span;

    sk_cache_state_watch(watch, span->sale, span->epoch);
    relay->state_index = sk_cache_state_append_query(watch, span->sale, span->epoch);
    if (relay->holds.count > 0) {
        relay->holds_index = append_buyers_query(relay, watch, SK_KEY_HOLDS);
    }
    if (relay->needs_past) {
        relay->past_index = append_buyers_query(relay, watch, SK_KEY_PAST);
    }
}

/* Returns zeros if element `index` of `values` is not an order. */
static past_key_t
read_order_key(const redisReply *values, size_t index)
{
    sk_order_t order;

    return sk_order_decode(sk_reply_get_text(sk_reply_get_element(values, index)), &order)
               ? get_past_key(&order)
               : (past_key_t){};
}

/* Only a relay modifies an existing hold, so the WATCH also protects these values. */
static void
read_holds(relay_t *relay, const sk_pipeline_t *watch)
{
    for (size_t i = 0; i < relay->holds.count; i++) {
        hold_t *hold = &relay->holds.at[i];
        hold->order = read_order_key(sk_pipeline_get_reply(watch, relay->holds_index), i).id;
        if (relay->needs_past) {
            hold->past = read_order_key(sk_pipeline_get_reply(watch, relay->past_index), i);
        }
    }
}

static void
track_hold(relay_t *relay, const sk_change_t *change)
{
    hold_t *hold = sk_list_find(&relay->holds, change->order->buyer, sk_compare_strings);

    if (hold == nullptr) {
        return;
    }
    if (!releases_hold(change)) {
        hold->order = change->order->id;
        hold->is_freed = false;
    } else if (sk_id_equals(&hold->order, &change->order->id)) {
        hold->is_freed = true;
    }
}

/* An older order must not replace the buyer's latest, from which attempts are counted. */
static void
amend_order(const relay_t *relay, sk_cache_writer_t *writer, const sk_order_t *order)
{
    const hold_t *hold = sk_list_find(&relay->holds, order->buyer, sk_compare_strings);

    sk_cache_writer_amend_order(writer, order,
                                hold != nullptr && sk_id_equals(&hold->past.id, &order->id));
}

static void
write_order(relay_t *relay, sk_cache_writer_t *writer, const sk_change_t *change)
{
    const sk_order_t *order = change->order;
    hold_t *hold = sk_order_is_live(order)
                       ? nullptr
                       : sk_list_find(&relay->holds, order->buyer, sk_compare_strings);

    if (hold != nullptr) {
        past_key_t key = get_past_key(order);
        bool is_older = key.ordinal != hold->past.ordinal
                            ? key.ordinal < hold->past.ordinal
                            : sk_compare_ids(&key.id, &hold->past.id) < 0;
        if (is_older && may_close_older_order(change)) {
            sk_cache_writer_add_older_order(writer, order);
            return;
        }
        hold->past = key;
    }
    sk_cache_writer_add_order(writer, order);
}

static void
free_holds(const relay_t *relay, sk_pipeline_t *multi)
{
    sk_name_t key = sk_format_epoch_key(SK_KEY_HOLDS, relay->span->sale, relay->span->epoch);
    sk_arguments_t buyers = {};

    for (size_t i = 0; i < relay->holds.count; i++) {
        if (relay->holds.at[i].is_freed) {
            sk_arguments_add(&buyers, sk_text_from_string(relay->holds.at[i].buyer));
        }
    }
    sk_arguments_write(&buyers, multi, "HDEL", &key);
}

static void
increment_counter(sk_pipeline_t *multi, const sk_span_t *span, uint32_t field, int64_t units)
{
    if (units != 0) {
        sk_pipeline_add_key_command(multi, "BITFIELD",
                                    sk_format_epoch_key(SK_KEY_COUNTERS, span->sale, span->epoch));
        sk_pipeline_append_string(multi, "OVERFLOW");
        sk_pipeline_append_string(multi, "SAT");
        sk_pipeline_append_string(multi, "INCRBY");
        sk_pipeline_append_string(multi, "u32");
        sk_pipeline_append_number(multi, (int64_t) field * 32);
        sk_pipeline_append_number(multi, units);
    }
}

static void
set_waiting_counters(sk_pipeline_t *multi, const sk_span_t *span, const sk_change_t *change)
{
    const uint32_t fields[][2] = {{SK_COUNTER_FREE(change->item), change->free},
                                  {SK_COUNTER_WAITING(change->item), change->waiting},
                                  {SK_COUNTER_LOST(change->item), change->lost}};

    sk_pipeline_add_key_command(multi, "BITFIELD",
                                sk_format_epoch_key(SK_KEY_COUNTERS, span->sale, span->epoch));
    for (size_t i = 0; i < SK_COUNT(fields); i++) {
        sk_pipeline_append_string(multi, "SET");
        sk_pipeline_append_string(multi, "u32");
        sk_pipeline_append_number(multi, (int64_t) fields[i][0] * 32);
        sk_pipeline_append_number(multi, fields[i][1]);
    }
}

static void
replace_settings(sk_sale_t *record, sk_text_t settings)
{
    sk_sale_t changed;

    if (sk_sale_decode(settings, &changed)) {
        changed.epoch = record->epoch;
        changed.instance = record->instance;
        *record = changed;
    }
}

static void
write_span(relay_t *relay, sk_sale_t *record, sk_pipeline_t *multi)
{
    const sk_span_t *span = relay->span;
    sk_name_t journal = sk_format_epoch_key(SK_KEY_JOURNAL, span->sale, span->epoch);
    sk_change_reader_t reader = {.in.rest = span->payloads};
    sk_cache_writer_t writer = {};
    sk_arguments_t batches = {};
    sk_arguments_t snapshots = {};
    bool record_changed = false;

    for (sk_change_t change; sk_change_read_next(&reader, &change);) {
        if (change.kind == SK_CHANGE_ORDER) {
            write_order(relay, &writer, &change);
            track_hold(relay, &change);
        } else if (change.kind == SK_CHANGE_RELEASE) {
            track_hold(relay, &change);
        } else if (change.kind == SK_CHANGE_AMEND) {
            amend_order(relay, &writer, change.order);
        } else if (change.kind == SK_CHANGE_SETTLE) {
            sk_name_t snapshot = sk_format_snapshot_key(span->epoch, &change.batch);
            sk_arguments_add(&batches, sk_id_get_bytes(&change.batch));
            sk_arguments_add(&snapshots, sk_name_get_text(&snapshot));
        } else if (change.kind == SK_CHANGE_COUNT) {
            increment_counter(multi, span, SK_COUNTER_LEFT(change.item), change.left);
            increment_counter(multi, span, SK_COUNTER_PAID, change.paid);
            increment_counter(multi, span, SK_COUNTER_ITEM_PAID(change.item), change.paid);
        } else if (change.kind == SK_CHANGE_WAITING) {
            set_waiting_counters(multi, span, &change);
        } else if (change.kind == SK_CHANGE_STOCK) {
            record->items[change.item].stock = change.stock;
            record_changed = true;
        } else if (change.kind == SK_CHANGE_RECORD) {
            replace_settings(record, change.record);
            record_changed = true;
        }
    }
    sk_cache_writer_flush(&writer, multi, span->sale, span->epoch);
    free_holds(relay, multi);
    sk_arguments_write(&batches, multi, "HDEL", &journal);
    sk_arguments_write(&snapshots, multi, "DEL", nullptr);
    if (record_changed) {
        sk_cache_set_record(multi, record);
    }
    sk_cache_append_changed_buyers(multi, span);
    sk_cache_set_applied(multi, record, span->last);
}

static bool
apply_watched(sk_connections_t *connections, relay_t *relays, size_t count,
              const sk_pipeline_t *watch)
{
    sk_pipeline_t multi = {};
    sk_cache_state_t cache_state;

    sk_pipeline_reset_for_sale(&multi, relays[0].span->sale);
    multi.required_connection = watch->connection;
    sk_pipeline_begin_transaction(&multi);
    for (relay_t *relay = relays; relay < relays + count; relay++) {
        sk_cache_state_read(watch, relay->state_index, relay->span->epoch, &cache_state);
        if (cache_state.error != nullptr || cache_state.applied >= relay->span->last) {
            continue;
        }
        if (relay->has_old_record) {
            /* Skipping it would lose a pause. The reconciler rebuilds an epoch that has no
             * counters. */
            sk_epoch_append_close(&multi, relay->span->sale, relay->span->epoch);
            continue;
        }
        relay->needs_catch_up = cache_state.applied != relay->span->first - 1;
        if (!relay->needs_catch_up) {
            read_holds(relay, watch);
            write_span(relay, &cache_state.record, &multi);
        }
    }
    sk_pipeline_end_transaction(&multi);

    bool ok = sk_execute_pipeline(connections, &multi);
    if (ok && !sk_pipeline_is_committed(&multi)) {
        for (size_t i = 0; i < count; i++) {
            relays[i].needs_catch_up = true;
        }
    }
    sk_pipeline_free(&multi);
    return ok;
}

static bool
apply_group(sk_connections_t *connections, relay_t *relays, size_t count)
{
    sk_pipeline_t watch = {};
    bool ok = true;

    sk_pipeline_reset_for_sale(&watch, relays[0].span->sale);
    for (size_t i = 0; i < count && ok; i++) {
        ok = scan_span(&relays[i]);
        append_watch(&relays[i], &watch);
    }
    ok = ok && sk_execute_pipeline(connections, &watch) &&
         apply_watched(connections, relays, count, &watch);
    for (size_t i = 0; i < count; i++) {
        sk_list_free(&relays[i].holds);
    }
    sk_pipeline_free(&watch);
    return ok;
}

static bool
apply_from_table(sk_connections_t *connections, uint32_t sale, uint32_t epoch, int64_t applied)
{
    PGresult *rows = sk_db_query(&connections->db, sk_sql_changes_select_after,
                                 SK_VALUES(sk_bind_int(sale), sk_bind_bigint(applied)));
    int count = PQntuples(rows);
    sk_buf_t payloads = {};
    bool ok = rows != nullptr;
    bool is_late = false;

    for (int row = 0; row < count; row++) {
        is_late |= sk_db_get_number(rows, row, "is_late") != 0;
        sk_text_t payload = sk_db_get_text(rows, row, "payload");
        sk_buf_add(&payloads, payload.data, payload.len);
    }
    if (ok && (count == 0 || sk_db_get_number(rows, count - 1, "number") != applied + count)) {
        ok = sk_fail("rows are missing from the log of sale %u; run `seckill sale rebuild`", sale);
    }
    /* Buyers could not pay for orders that Redis still showed as pending. */
    ok = ok && (!is_late || sk_epoch_reset_heartbeat(connections, sale, epoch));
    sk_span_t span = {sale, epoch, applied + 1, applied + count, sk_buf_get_text(&payloads)};
    ok = ok && (payloads.failed ? sk_fail("out of memory")
                                : apply_group(connections, &(relay_t){.span = &span}, 1));
    sk_buf_free(&payloads);
    PQclear(rows);
    return ok;
}

/* Terminates because an aborted transaction means that another relay made progress. */
bool
sk_relay_up_to(sk_connections_t *connections, uint32_t sale, uint32_t epoch, int64_t last)
{
    sk_cache_state_t cache_state;

    while (sk_cache_state_fetch(connections, sale, epoch, &cache_state)) {
        if (cache_state.has_old_format) {
            /* An older nginx must not keep selling from a record that no longer receives changes.
             */
            return sk_epoch_close(connections, sale, cache_state.record.epoch);
        }
        if (cache_state.error != nullptr || cache_state.applied >= last) {
            return true;
        }
        if (!apply_from_table(connections, sale, epoch, cache_state.applied)) {
            return false;
        }
    }
    return false;
}

bool
sk_relay_catch_up(sk_connections_t *connections, uint32_t sale)
{
    PGresult *head =
        sk_db_query(&connections->db, sk_sql_logs_select_head, SK_VALUES(sk_bind_int(sale)));
    bool ok = head != nullptr;

    if (PQntuples(head) > 0) {
        ok = sk_relay_up_to(connections, sale, (uint32_t) sk_db_get_number(head, 0, "epoch"),
                            sk_db_get_number(head, 0, "last_change"));
    }
    PQclear(head);
    return ok;
}

bool
sk_relay(sk_connections_t *connections, const sk_span_t *spans, size_t count)
{
    size_t group_max = connections->redis_address.url.kind == SK_URL_CLUSTER ? 1 : GROUP_MAX;
    relay_t relays[GROUP_MAX];
    bool ok = true;

    for (size_t span_index = 0; span_index < count;) {
        size_t size = count - span_index < group_max ? count - span_index : group_max;
        for (size_t i = 0; i < size; i++) {
            relays[i] = (relay_t){.span = &spans[span_index++]};
        }
        ok &= apply_group(connections, relays, size);
        for (size_t i = 0; i < size; i++) {
            const sk_span_t *span = relays[i].span;
            ok &= !relays[i].needs_catch_up ||
                  sk_relay_up_to(connections, span->sale, span->epoch, span->last);
        }
    }
    return ok;
}
