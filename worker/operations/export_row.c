#include "worker/operations/export_row.h"

#include <assert.h>

#include "core/base/csv.h"
#include "core/base/text.h"
#include "core/model/money.h"

const sk_value_t *
sk_export_row_get_value(const sk_export_row_t *row, const char *name)
{
    size_t index = 0;

    while (strcmp(row->columns->names[index], name) != 0) {
        index++;
        assert(index < row->columns->count);
    }
    return &row->values[index];
}

void
sk_export_row_write_json(sk_json_t *json, const sk_export_row_t *row)
{
    sk_json_begin_object(json, nullptr);
    for (size_t i = 0; i < row->columns->count; i++) {
        const char *key = row->columns->names[i];
        const sk_value_t *value = &row->values[i];
        if (value->is_null || value->type == SK_TYPE_TEXT) {
            sk_json_write_text(json, key, value->text);
        } else if (value->type == SK_TYPE_JSON) {
            sk_json_write_encoded(json, key, value->text);
        } else if (value->type == SK_TYPE_TIME) {
            sk_json_write_time(json, key, value->number);
        } else {
            sk_json_write_number(json, key, value->number);
        }
    }
    sk_json_end_object(json);
}

void
sk_export_append_csv_header(sk_buf_t *out, const sk_export_columns_t *columns)
{
    sk_buf_add_string(out, SK_CSV_BYTE_ORDER_MARK);
    for (size_t i = 0; i < columns->count; i++) {
        sk_buf_printf(out, "%s,", columns->names[i]);
    }
    sk_buf_add_string(out, "amount_decimal\r\n");
}

void
sk_export_append_csv_row(sk_buf_t *out, const sk_export_row_t *row)
{
    const sk_value_t *amount = sk_export_row_get_value(row, "amount");
    int decimals = sk_currency_get_decimals(sk_export_row_get_value(row, "currency")->text);
    char time[SK_TIME_SIZE];

    for (size_t i = 0; i < row->columns->count; i++) {
        const sk_value_t *value = &row->values[i];
        if (value->is_null || value->type == SK_TYPE_TEXT || value->type == SK_TYPE_JSON) {
            sk_csv_add_cell(out, value->text);
        } else if (value->type == SK_TYPE_TIME) {
            sk_text_format_time(time, value->number);
            sk_buf_add_string(out, time);
        } else {
            sk_buf_add_decimal(out, value->number);
        }
        sk_buf_add_string(out, ",");
    }
    if (decimals >= 0 && !amount->is_null) {
        sk_buf_add_string(out, sk_money_format(amount->number, decimals).text);
    }
    sk_buf_add_string(out, "\r\n");
}
