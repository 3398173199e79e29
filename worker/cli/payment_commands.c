#include "worker/cli/payment_commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "worker/operations/order_cancel.h"
#include "worker/operations/payment_actions.h"

static sk_exit_e
print_payment(const sk_cli_t *cli, const sk_payment_t *payment)
{
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_json_begin_object(&json, nullptr);
        sk_payment_write_members(&json, payment);
        sk_json_end_object(&json);
        return sk_print_json(&json);
    }
    printf("The %s payment %s is %s.\n", payment->provider, sk_sanitize_string(payment->id).text,
           sk_payment_status_get_name(payment->status));
    return SK_EXIT_OK;
}

static bool
connect_for_order(sk_cli_t *cli, sk_id_t *id)
{
    return sk_parse_order_id(cli->operand, id, &cli->operation.error) &&
           sk_cli_connect(cli, SK_REQUIRES_AMQP);
}

sk_exit_e
sk_run_orders_pay(sk_cli_t *cli)
{
    sk_payment_t payment;
    sk_id_t id;

    if (!connect_for_order(cli, &id)) {
        return sk_cli_report_error(cli);
    }
    bool succeeded = sk_pay_order(&cli->operation, &id, &payment);
    sk_exit_e exit_code =
        sk_cli_has_result(cli, succeeded) ? print_payment(cli, &payment) : SK_EXIT_OK;
    return succeeded ? exit_code : sk_cli_report_error(cli);
}

sk_exit_e
sk_run_orders_restock(sk_cli_t *cli)
{
    char id_text[SK_ID_TEXT_LEN + 1];
    int64_t quantity = 0;
    sk_id_t id;

    if (!connect_for_order(cli, &id) || !sk_restock_order(&cli->operation, &id, &quantity)) {
        return sk_cli_report_error(cli);
    }
    sk_id_format(&id, id_text);
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_json_begin_object(&json, nullptr);
        sk_json_write_string(&json, "id", id_text);
        sk_json_write_number(&json, "quantity", quantity);
        sk_json_end_object(&json);
        return sk_print_json(&json);
    }
    printf("Restocked %" PRId64 " unit%s of order %s.\n", quantity, quantity == 1 ? "" : "s",
           id_text);
    return SK_EXIT_OK;
}

sk_exit_e
sk_run_payments_dismiss(sk_cli_t *cli)
{
    const char *payment_id = cli->args->positionals[cli->args->positional_count - 1];
    sk_payment_t payment;

    return sk_cli_connect(cli, SK_REQUIRES_AMQP) &&
                   sk_dismiss_payment(&cli->operation, cli->operand, payment_id, &payment)
               ? print_payment(cli, &payment)
               : sk_cli_report_error(cli);
}
