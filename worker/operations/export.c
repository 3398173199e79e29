#include "worker/operations/export.h"

#include "generated/sql.h"

static const char *const order_column_names[] = {
    "id",      "sale",       "buyer",  "item",    "state",     "quantity",  "amount",   "currency",
    "attempt", "created_at", "pay_by", "paid_at", "closed_at", "draw_rank", "refunded", "lines",
};

static const char *const payment_column_names[] = {
    "provider", "payment", "status", "reason",      "amount",     "currency", "refunded",
    "sale",     "order",   "buyer",  "received_at", "updated_at", "subtotal", "dispute",
};

static_assert(SK_COUNT(order_column_names) <= SK_EXPORT_COLUMNS_MAX);
static_assert(SK_COUNT(payment_column_names) <= SK_EXPORT_COLUMNS_MAX);

const sk_export_columns_t sk_order_columns = {order_column_names, SK_COUNT(order_column_names)};
const sk_export_columns_t sk_payment_columns = {payment_column_names,
                                                SK_COUNT(payment_column_names)};

typedef struct {
    sk_operation_t *operation;
    const sk_export_columns_t *columns;
    sk_export_row_f *on_row;
    void *context;
} row_stream_t;

static sk_value_t
read_value(const PGresult *page, int row, int column)
{
    Oid type = PQftype(page, column);
    bool is_null = PQgetisnull(page, row, column);

    if (type == SK_TYPE_TEXT || type == SK_TYPE_JSON) {
        return (sk_value_t){(sk_type_e) type, is_null, .text = sk_db_get_text(page, row, column)};
    }
    return (sk_value_t){type == SK_TYPE_TIME ? SK_TYPE_TIME : SK_TYPE_BIGINT, is_null,
                        .number = sk_db_get_number(page, row, column)};
}

static bool
emit_rows(void *context, const PGresult *page)
{
    const row_stream_t *stream = context;
    size_t column_count = stream->columns->count;
    sk_export_row_t result = {.columns = stream->columns};
    int column_indexes[SK_EXPORT_COLUMNS_MAX];

    for (size_t i = 0; i < column_count; i++) {
        column_indexes[i] = sk_db_find_column(page, stream->columns->names[i]);
    }
    for (int row = 0; row < PQntuples(page); row++) {
        for (size_t i = 0; i < column_count; i++) {
            result.values[i] = read_value(page, row, column_indexes[i]);
        }
        if (!stream->on_row(stream->context, &result)) {
            return sk_operation_abort(stream->operation);
        }
    }
    return true;
}

bool
sk_export_rows(sk_operation_t *operation, const char *sql, sk_values_t parameters,
               const sk_export_columns_t *columns, sk_export_row_f *on_row, void *context)
{
    return sk_operation_stream_query(operation, sql, parameters, emit_rows,
                                     &(row_stream_t){operation, columns, on_row, context});
}

bool
sk_parse_stored_order_state(const char *text, sk_order_state_e *state, sk_error_t *error)
{
    return (sk_order_state_parse(sk_text_from_string(text), state) && *state != SK_ORDER_PENDING) ||
           sk_error_set(error, SK_ERROR_INVALID_INPUT, "state",
                        "\"%s\" is none of unpaid, paid, refunded, expired, cancelled, "
                        "rejected, waiting and lost",
                        sk_sanitize_string(text).text);
}

bool
sk_export_orders(sk_operation_t *operation, const sk_order_query_t *query, sk_export_row_f *on_row,
                 void *context)
{
    const char *state =
        query->state != SK_ORDER_PENDING ? sk_order_state_get_name(query->state) : nullptr;

    return sk_export_rows(operation, sk_sql_orders_export,
                          SK_VALUES(sk_bind_null_if(query->sale == 0, sk_bind_int(query->sale)),
                                    sk_bind_string(state), sk_bind_string(query->after_id),
                                    sk_bind_limit(query->limit), sk_bind_string(query->id),
                                    sk_bind_string(query->buyer)),
                          &sk_order_columns, on_row, context);
}

bool
sk_payment_query_set_status(sk_payment_query_t *query, const char *text, sk_error_t *error)
{
    query->has_status = sk_payment_status_parse(sk_text_from_string(text), &query->status);
    return query->has_status ||
           sk_error_set(error, SK_ERROR_INVALID_INPUT, "status",
                        "\"%s\" is none of accepted, failed, pending, refund_due, refunded, "
                        "unmatched and dismissed",
                        sk_sanitize_string(text).text);
}

bool
sk_export_payments(sk_operation_t *operation, const sk_payment_query_t *query,
                   sk_export_row_f *on_row, void *context)
{
    return sk_export_rows(
        operation, sk_sql_payments_export,
        SK_VALUES(
            sk_bind_null_if(query->sale == 0, sk_bind_int(query->sale)),
            sk_bind_string(query->has_status ? sk_payment_status_get_name(query->status) : nullptr),
            sk_bind_string(query->after_provider), sk_bind_string(query->after_payment),
            sk_bind_limit(query->limit)),
        &sk_payment_columns, on_row, context);
}

typedef struct {
    sk_event_f *on_event;
    void *context;
    bool is_aborted;
} event_stream_t;

static bool
emit_event(void *context, const char *type, sk_text_t json)
{
    event_stream_t *stream = context;

    stream->is_aborted = !stream->on_event(stream->context, type, json);
    return !stream->is_aborted;
}

bool
sk_export_events(sk_operation_t *operation, sk_event_query_t *query, sk_event_f *on_event,
                 void *context)
{
    sk_event_cursor_t cursor = {.sale = query->sale, .seq = query->after_seq};
    event_stream_t stream = {.on_event = on_event, .context = context};
    size_t limit = query->limit > 0 ? (size_t) query->limit : SIZE_MAX;

    bool is_complete =
        sk_events_read(&operation->connections->db, &cursor, limit, emit_event, &stream);
    query->after_seq = cursor.seq;
    if (stream.is_aborted) {
        return sk_operation_abort(operation);
    }
    return is_complete || sk_operation_fail_unavailable(operation);
}
