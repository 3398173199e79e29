/* The queries that read and write payments in a consumer's transaction. */
#include "worker/consumer/working_set_payment_rows.h"

#include "generated/sql.h"
#include "worker/postgres/payments.h"

typedef struct {
    sk_id_t lowest;
    sk_id_t highest;
    bool is_used;
} id_range_t;

static void
extend_range(id_range_t *range, const sk_batch_t *batch)
{
    for (uint32_t i = 0; i < batch->count; i++) {
        const sk_id_t *id = &batch->entries[i].order.id;
        if (!range->is_used || sk_compare_ids(id, &range->lowest) < 0) {
            range->lowest = *id;
        }
        if (!range->is_used || sk_compare_ids(id, &range->highest) > 0) {
            range->highest = *id;
        }
        range->is_used = true;
    }
}

/* Ids sort by sale and time, so one short range for each sale covers all its new orders. */
static PGresult *
query_for_batches(sk_working_set_t *working_set, sk_db_t *db)
{
    id_range_t *ranges = calloc(working_set->sales.count + 1, sizeof(id_range_t));
    sk_rows_t bounds = {};

    if (ranges == nullptr) {
        working_set->out_of_memory = true;
        return nullptr;
    }
    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        const sk_working_set_sale_t *sale =
            sk_working_set_find_sale(working_set, sk_part_get_sale(part));
        if (part->kind == SK_PART_ORDERS && sale != nullptr) {
            extend_range(&ranges[sale - working_set->sales.at], &part->batch);
        }
    }
    for (size_t i = 0; i < working_set->sales.count; i++) {
        char lowest[SK_ID_TEXT_LEN + 1];
        char highest[SK_ID_TEXT_LEN + 1];
        if (ranges[i].is_used) {
            sk_id_format(&ranges[i].lowest, lowest);
            sk_id_format(&ranges[i].highest, highest);
            sk_rows_add(&bounds, SK_VALUES(sk_bind_string(lowest), sk_bind_string(highest)));
        }
    }
    free(ranges);
    PGresult *rows = sk_db_query_rows(db, sk_sql_payments_select_for_batches, &bounds);
    sk_rows_free(&bounds);
    return rows;
}

static void
add_key(sk_rows_t *keys, const sk_payment_t *payment)
{
    sk_rows_add(keys, SK_VALUES(sk_bind_string(payment->provider), sk_bind_string(payment->id)));
}

/* Sets `notification_count`. A success may turn out to reuse an id, so that row is read too. */
static PGresult *
query_by_id(const sk_working_set_t *working_set, sk_db_t *db, size_t *notification_count)
{
    sk_rows_t keys = {};

    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        if (part->kind != SK_PART_PAYMENT) {
            continue;
        }
        sk_payment_t payment = sk_payment_create_state(&part->notification).payment;
        add_key(&keys, &payment);
        if (part->notification.type == SK_NOTIFICATION_SUCCEEDED && part->notification.has_order) {
            sk_payment_derive_id(&payment, &part->notification.order);
            add_key(&keys, &payment);
        }
        ++*notification_count;
    }
    PGresult *rows = sk_db_query_rows(db, sk_sql_payments_select_by_id, &keys);
    sk_rows_free(&keys);
    return rows;
}

/* The orders are those of the parts, and those of the payments in `results`. */
static PGresult *
query_by_order(const sk_working_set_t *working_set, sk_db_t *db, PGresult *const *results,
               size_t result_count)
{
    sk_rows_t ids = {};
    char id[SK_ID_TEXT_LEN + 1];

    for (const sk_part_t *part = working_set->parts; part < working_set->parts_end; part++) {
        bool is_cancel = part->kind == SK_PART_CANCEL && part->cancel.by_operator;
        if (is_cancel || (part->kind == SK_PART_PAYMENT && part->notification.has_order)) {
            sk_id_format(is_cancel ? &part->cancel.order : &part->notification.order, id);
            sk_rows_add(&ids, SK_VALUES(sk_bind_string(id)));
        }
    }
    for (size_t i = 0; i < result_count; i++) {
        for (int row = 0; row < PQntuples(results[i]); row++) {
            sk_rows_add(
                &ids, SK_VALUES(sk_bind_string(sk_db_get_text(results[i], row, "order_id").data)));
        }
    }
    PGresult *rows = sk_db_query_rows(db, sk_sql_payments_select_by_order, &ids);
    sk_rows_free(&ids);
    return rows;
}

/* Format 1 stored only the total. Returns false for an unknown encoding. */
static bool
read_refunds(sk_text_t refunds, sk_payment_state_t *state)
{
    const sk_payment_t *payment = &state->payment;

    if (refunds.data != nullptr) {
        return sk_refunds_decode(refunds, &state->refunds);
    }
    if (payment->refunded != 0 || payment->status == SK_PAYMENT_REFUNDED) {
        sk_refunds_add(&state->refunds, &(sk_refund_t){.amount = payment->refunded});
    }
    return true;
}

/* Adds the payment to the working set, unless it is there already. */
static sk_working_set_payment_t *
read_payment(sk_working_set_t *working_set, sk_db_t *db, const PGresult *rows, int row)
{
    sk_working_set_payment_t key = {.stored = true};

    if (!sk_payment_read_row(rows, row, &key.state.payment)) {
        sk_db_abort(db, "a payment has a status or a reason that this release does not know");
    }
    sk_working_set_payment_t *payment = sk_working_set_find_payment(working_set, &key);
    if (payment != nullptr) {
        return payment;
    }
    payment = sk_working_set_add_payment(working_set, &key);
    payment->sale = (uint32_t) sk_db_get_number(rows, row, "sale");
    payment->received_at_ms = sk_db_get_number(rows, row, "received_at");
    if (!read_refunds(sk_db_get_text(rows, row, "refunds"), &payment->state)) {
        sk_db_abort(db, "a payment has refunds in a format that this release does not know");
    }
    working_set->out_of_memory |= payment->state.refunds.memory.failed;
    if (payment->state.payment.reason == SK_REASON_UNMATCHED) {
        size_t index = (size_t) (payment - working_set->payments.at);
        sk_list_add(&working_set->unmatched, &index);
    }
    return payment;
}

void
sk_working_set_load_payments(sk_working_set_t *working_set, sk_db_t *db)
{
    size_t capacity = 0;
    PGresult *results[3];

    results[0] = query_for_batches(working_set, db);
    results[1] = query_by_id(working_set, db, &capacity);
    results[2] = query_by_order(working_set, db, results, 2);
    for (size_t i = 0; i < SK_COUNT(results); i++) {
        capacity += (size_t) PQntuples(results[i]);
    }
    working_set->out_of_memory |= !sk_list_reserve(&working_set->payments, capacity);
    for (size_t i = 0; i < SK_COUNT(results); i++) {
        for (int row = 0; row < PQntuples(results[i]) && !working_set->out_of_memory; row++) {
            sk_late_reservation_t late = {.payment =
                                              read_payment(working_set, db, results[i], row)};
            if (i == 0 && sk_id_parse(sk_db_get_text(results[i], row, "reservation"), &late.id)) {
                sk_list_add(&working_set->late_reservations, &late);
            }
        }
        PQclear(results[i]);
    }
    sk_list_sort(&working_set->late_reservations, sk_compare_ids);
    working_set->out_of_memory |= working_set->late_reservations.memory.failed;
}

static sk_value_t
bind_amount(int64_t amount)
{
    return sk_bind_null_if(amount == SK_AMOUNT_UNKNOWN, sk_bind_bigint(amount));
}

static void
add_row(sk_rows_t *rows, const sk_working_set_payment_t *row, sk_text_t refunds)
{
    const sk_payment_t *payment = &row->state.payment;
    char order[SK_ID_TEXT_LEN + 1];

    sk_id_format(&payment->order, order);
    sk_rows_add(
        rows,
        SK_VALUES(sk_bind_string(payment->provider), sk_bind_string(payment->id),
                  sk_bind_int(row->sale), sk_bind_string(payment->has_order ? order : nullptr),
                  sk_bind_string(sk_payment_status_get_name(payment->status)),
                  sk_bind_string(sk_payment_reason_get_name(payment->reason)),
                  sk_bind_string(sk_dispute_get_name(payment->dispute)),
                  bind_amount(payment->amount), bind_amount(payment->subtotal),
                  sk_bind_string(payment->currency[0] == '\0' ? nullptr : payment->currency),
                  bind_amount(payment->refunded), sk_bind_bytes(refunds),
                  sk_bind_time(row->received_at_ms)));
}

void
sk_working_set_store_payments(const sk_working_set_t *working_set, sk_db_t *db)
{
    sk_rows_t changed = {};
    sk_rows_t added = {};
    sk_buf_t refunds = {};

    for (size_t i = 0; i < working_set->payments.count; i++) {
        const sk_working_set_payment_t *row = &working_set->payments.at[i];
        if (row->changed) {
            refunds.len = 0;
            sk_refunds_encode(&row->state.refunds, &refunds);
            add_row(row->stored ? &changed : &added, row, sk_buf_get_text(&refunds));
        }
    }
    if (refunds.failed) {
        sk_db_abort(db, "out of memory");
    }
    sk_buf_free(&refunds);
    sk_db_write_rows(db, sk_sql_payments_update, &changed);
    sk_db_write_rows(db, sk_sql_payments_insert, &added);
}
