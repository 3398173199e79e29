#include "worker/cli/order_commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "worker/operations/export.h"
#include "worker/operations/order_cancel.h"

typedef struct {
    bool is_csv; /* otherwise JSON Lines */
    sk_buf_t buffer;
    int64_t row_count;
} row_printer_t;

/* Applies --format and --json. The CSV header stays buffered until the query has succeeded. */
static bool
init_row_printer(sk_cli_t *cli, const sk_export_columns_t *columns, row_printer_t *printer)
{
    const char *format = sk_cli_get_option(cli, SK_OPT_FORMAT);
    bool has_json_flag = sk_cli_has_option(cli, SK_OPT_JSON);

    printer->is_csv = format != nullptr ? strcmp(format, "csv") == 0 : !has_json_flag;
    if (format != nullptr && !printer->is_csv && strcmp(format, "jsonl") != 0) {
        return sk_operation_fail(&cli->operation, SK_ERROR_INVALID_INPUT,
                                 "--format: \"%s\" is neither csv nor jsonl",
                                 sk_sanitize_string(format).text);
    }
    if (printer->is_csv && has_json_flag) {
        return sk_operation_fail(&cli->operation, SK_ERROR_INVALID_INPUT,
                                 "give either --json or --format csv");
    }
    if (printer->is_csv) {
        sk_export_append_csv_header(&printer->buffer, columns);
    }
    return true;
}

static bool
print_buffered_row(row_printer_t *printer)
{
    sk_print_progress("%" PRId64 " rows so far", ++printer->row_count);
    return sk_print_buffer(&printer->buffer) == SK_EXIT_OK;
}

static bool
print_row(void *context, const sk_export_row_t *row)
{
    row_printer_t *printer = context;

    if (printer->is_csv) {
        sk_export_append_csv_row(&printer->buffer, row);
    } else {
        sk_json_t json = sk_json_create_writer(&printer->buffer);
        sk_export_row_write_json(&json, row);
        sk_buf_add_string(&printer->buffer, "\n");
    }
    return print_buffered_row(printer);
}

static bool
print_event(void *context, const char *, sk_text_t json)
{
    row_printer_t *printer = context;

    sk_buf_add(&printer->buffer, json.data, json.len);
    sk_buf_add_string(&printer->buffer, "\n");
    return print_buffered_row(printer);
}

/* Prints what is still buffered, or the error, and frees the printer. */
static sk_exit_e
finish_rows(sk_cli_t *cli, row_printer_t *printer, bool succeeded)
{
    sk_error_t *error = &cli->operation.error;

    if (!succeeded && printer->row_count > 0) {
        sk_error_set(error, error->code, nullptr, "the output is incomplete: %s", error->message);
    }
    sk_exit_e exit_code = succeeded ? sk_print_buffer(&printer->buffer) : sk_cli_report_error(cli);
    sk_buf_free(&printer->buffer);
    return exit_code;
}

sk_exit_e
sk_run_orders_export(sk_cli_t *cli)
{
    const char *state = sk_cli_get_option(cli, SK_OPT_STATE);
    sk_order_query_t query = {};
    row_printer_t printer = {};

    bool succeeded = (state == nullptr ||
                      sk_parse_stored_order_state(state, &query.state, &cli->operation.error)) &&
                     init_row_printer(cli, &sk_order_columns, &printer) &&
                     sk_cli_connect_to_sale(cli, SK_REQUIRES_DATABASE, cli->operand, &query.sale) &&
                     sk_export_orders(&cli->operation, &query, print_row, &printer);
    return finish_rows(cli, &printer, succeeded);
}

sk_exit_e
sk_run_payments_list(sk_cli_t *cli)
{
    const char *sale_name = sk_cli_get_option(cli, SK_OPT_SALE);
    const char *status = sk_cli_get_option(cli, SK_OPT_STATUS);
    sk_payment_query_t query = {};
    row_printer_t printer = {};

    if (sk_cli_has_option(cli, SK_OPT_REFUND_DUE)) {
        if (status != nullptr) {
            return sk_report_failure(SK_EXIT_USAGE, "give either --refund-due or --status");
        }
        status = sk_payment_status_get_name(SK_PAYMENT_REFUND_DUE);
    }
    bool succeeded =
        (status == nullptr || sk_payment_query_set_status(&query, status, &cli->operation.error)) &&
        init_row_printer(cli, &sk_payment_columns, &printer) &&
        sk_cli_connect_to_sale(cli, SK_REQUIRES_DATABASE, sale_name, &query.sale) &&
        sk_export_payments(&cli->operation, &query, print_row, &printer);
    return finish_rows(cli, &printer, succeeded);
}

sk_exit_e
sk_run_events(sk_cli_t *cli)
{
    sk_event_query_t query = {};
    row_printer_t printer = {};

    if ((cli->operand != nullptr) == sk_cli_has_option(cli, SK_OPT_UNMATCHED)) {
        return sk_report_failure(SK_EXIT_USAGE, "give either SALE or --unmatched");
    }
    if (!sk_args_get_number(cli->args, SK_OPT_AFTER, &query.after_seq)) {
        return SK_EXIT_USAGE;
    }
    bool succeeded = sk_cli_connect_to_sale(cli, SK_REQUIRES_DATABASE, cli->operand, &query.sale) &&
                     sk_export_events(&cli->operation, &query, print_event, &printer);
    return finish_rows(cli, &printer, succeeded);
}

static sk_exit_e
print_cancel_result(const sk_cli_t *cli, const sk_cancel_result_t *result)
{
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_cancel_result_write_json(&json, result);
        return sk_print_json(&json);
    }
    printf("Cancelled %s. Its units are %s.%s\n", result->id,
           result->is_restocked ? "back on sale" : "written off",
           result->is_refund_due ? " Its payment is due a refund." : "");
    return SK_EXIT_OK;
}

sk_exit_e
sk_run_orders_cancel(sk_cli_t *cli)
{
    bool restock = sk_cli_has_option(cli, SK_OPT_RESTOCK);
    sk_cancel_result_t result;
    sk_id_t id;

    if (!sk_parse_order_id(cli->operand, &id, &cli->operation.error) ||
        !sk_cli_connect(cli, SK_REQUIRES_AMQP)) {
        return sk_cli_report_error(cli);
    }
    bool succeeded = sk_cancel_order(&cli->operation, &id, restock, &result);
    sk_exit_e exit_code =
        sk_cli_has_result(cli, succeeded) ? print_cancel_result(cli, &result) : SK_EXIT_OK;
    return succeeded ? exit_code : sk_cli_report_error(cli);
}
