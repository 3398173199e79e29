/* A row of exported orders or payments, and its JSON and CSV forms. */
#ifndef SK_WORKER_OPERATIONS_EXPORT_ROW_H
#define SK_WORKER_OPERATIONS_EXPORT_ROW_H

#include "core/base/json_write.h"
#include "worker/runtime/db_values.h"

constexpr int SK_EXPORT_COLUMNS_MAX = 24;

/* The names are the query's columns, the JSON keys and the CSV header. */
typedef struct {
    const char *const *names; /* including "amount" and "currency" */
    size_t count;
} sk_export_columns_t;

typedef struct {
    const sk_export_columns_t *columns;
    sk_value_t values[SK_EXPORT_COLUMNS_MAX]; /* each SK_TYPE_TEXT, _JSON, _TIME or _BIGINT */
} sk_export_row_t;

/* Returns the value in the column `name`, which must exist. */
const sk_value_t *sk_export_row_get_value(const sk_export_row_t *row, const char *name);

void sk_export_row_write_json(sk_json_t *json, const sk_export_row_t *row);

/* CSV for spreadsheets: a byte-order mark, CRLF, guarded text and the column amount_decimal. */
void sk_export_append_csv_header(sk_buf_t *out, const sk_export_columns_t *columns);
void sk_export_append_csv_row(sk_buf_t *out, const sk_export_row_t *row);

#endif
