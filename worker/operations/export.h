/*
 * Streams orders, payments and shop events, oldest first, in bounded memory.
 *
 * To continue a query, copy the key of the last result into its `after_` members. A `limit` of
 * zero means no limit. A callback's arguments are valid only during the call; it returns false to
 * stop the stream with SK_ERROR_ABORTED.
 */
#ifndef SK_WORKER_OPERATIONS_EXPORT_H
#define SK_WORKER_OPERATIONS_EXPORT_H

#include "core/model/payment.h"
#include "worker/events/reader.h"
#include "worker/operations/export_row.h"
#include "worker/operations/operation.h"

typedef bool sk_export_row_f(void *context, const sk_export_row_t *row);

/* Streams the `columns` of any query, from one snapshot. */
[[nodiscard]] bool sk_export_rows(sk_operation_t *operation, const char *sql,
                                  sk_values_t parameters, const sk_export_columns_t *columns,
                                  sk_export_row_f *on_row, void *context);

extern const sk_export_columns_t sk_order_columns;
extern const sk_export_columns_t sk_payment_columns;

typedef struct {
    uint32_t sale;          /* zero selects every sale */
    const char *id;         /* null selects every id */
    const char *buyer;      /* null selects every buyer */
    sk_order_state_e state; /* SK_ORDER_PENDING, which is never stored, selects every state */
    const char *after_id;   /* the column "id", or null */
    int64_t limit;
} sk_order_query_t;

/* Accepts the states that are stored. Fails with SK_ERROR_INVALID_INPUT for the field "state". */
[[nodiscard]] bool sk_parse_stored_order_state(const char *text, sk_order_state_e *state,
                                               sk_error_t *error);

/* Reads one snapshot. */
[[nodiscard]] bool sk_export_orders(sk_operation_t *operation, const sk_order_query_t *query,
                                    sk_export_row_f *on_row, void *context);

typedef struct {
    uint32_t sale;   /* zero selects every payment */
    bool has_status; /* false selects every status */
    sk_payment_status_e status;
    const char *after_provider; /* the columns "provider" and "payment", or both null */
    const char *after_payment;
    int64_t limit;
} sk_payment_query_t;

/* Fails with SK_ERROR_INVALID_INPUT for the field "status". */
[[nodiscard]] bool sk_payment_query_set_status(sk_payment_query_t *query, const char *text,
                                               sk_error_t *error);

/* Reads one snapshot. */
[[nodiscard]] bool sk_export_payments(sk_operation_t *operation, const sk_payment_query_t *query,
                                      sk_export_row_f *on_row, void *context);

typedef struct {
    uint32_t sale; /* zero selects the events of payments that name no sale */
    int64_t after_seq;
    int64_t limit;
} sk_event_query_t;

/* Advances `query->after_seq` past every event that `on_event` accepted. */
[[nodiscard]] bool sk_export_events(sk_operation_t *operation, sk_event_query_t *query,
                                    sk_event_f *on_event, void *context);

#endif
