#include "worker/cli/recovery_commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "worker/operations/migrate.h"
#include "worker/operations/recover.h"

sk_exit_e
sk_run_adopt(sk_cli_t *cli)
{
    if (!sk_cli_open(cli, SK_REQUIRES_ALL) || !sk_adopt_servers(&cli->operation)) {
        return sk_cli_report_error(cli);
    }
    printf("The Redis database and the RabbitMQ virtual host now belong to deployment %s.\n",
           cli->connections.deployment_id);
    return SK_EXIT_OK;
}

static bool
print_recovered_order(void *, const sk_order_t *order, const char *stored_state)
{
    sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
    char id[SK_ID_TEXT_LEN + 1];

    sk_id_format(&order->id, id);
    sk_json_begin_object(&json, nullptr);
    sk_json_write_string(&json, "id", id);
    sk_json_write_string(&json, "buyer", order->buyer);
    sk_json_write_string(&json, "state", sk_order_state_get_name(order->state));
    sk_json_write_string(&json, "stored_state", stored_state);
    sk_json_write_number(&json, "quantity", order->quantity);
    sk_json_write_number(&json, "amount", order->amount);
    sk_json_write_time(&json, "created_at", order->created_at_ms);
    sk_json_begin_array(&json, "lines");
    for (uint32_t i = 0; i < order->line_count; i++) {
        sk_json_begin_object(&json, nullptr);
        sk_json_write_number(&json, "item_index", order->lines[i].item);
        sk_json_write_number(&json, "quantity", order->lines[i].quantity);
        sk_json_end_object(&json);
    }
    sk_json_end_array(&json);
    sk_json_end_object(&json);
    return sk_print_json(&json) == SK_EXIT_OK;
}

sk_exit_e
sk_run_sale_recover(sk_cli_t *cli)
{
    bool is_dry_run = sk_cli_has_option(cli, SK_OPT_DRY_RUN);
    bool write_off = sk_cli_has_option(cli, SK_OPT_WRITE_OFF);
    int64_t written_off_count = 0;

    if (is_dry_run + write_off + sk_cli_has_option(cli, SK_OPT_RESTOCK) != 1) {
        return sk_report_failure(SK_EXIT_USAGE,
                                 "sale recover needs one of --dry-run, --write-off and --restock");
    }
    if (!sk_cli_connect(cli, is_dry_run ? SK_REQUIRES_DATABASE : SK_REQUIRES_ALL) ||
        !(is_dry_run
              ? sk_list_recovered_orders(&cli->operation, cli->operand, print_recovered_order,
                                         nullptr)
              : sk_recover_sale(&cli->operation, cli->operand, write_off, &written_off_count))) {
        return sk_cli_report_error(cli);
    }
    if (!is_dry_run) {
        printf("Recovered %s. Units written off: %" PRId64 ".\n", cli->operand, written_off_count);
    }
    return SK_EXIT_OK;
}
