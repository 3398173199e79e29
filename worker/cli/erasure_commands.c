#include "worker/cli/erasure_commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "worker/operations/buyer_erase.h"
#include "worker/operations/sale_disposal.h"

sk_exit_e
sk_run_sale_delete(sk_cli_t *cli)
{
    uint32_t sale;

    if (!sk_cli_connect_to_sale(cli, SK_REQUIRES_ALL, cli->operand, &sale) ||
        !sk_delete_sale(&cli->operation, sale)) {
        return sk_cli_report_error(cli);
    }
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_deletion_write_json(&json, cli->operand);
        return sk_print_json(&json);
    }
    printf("Deleted %s.\n", cli->operand);
    return SK_EXIT_OK;
}

static sk_exit_e
print_erasure(const sk_cli_t *cli, int64_t order_count)
{
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_erasure_write_json(&json, order_count);
        return sk_print_json(&json);
    }
    printf("Erased the buyer of %" PRId64 " order%s.\n", order_count, order_count == 1 ? "" : "s");
    return SK_EXIT_OK;
}

sk_exit_e
sk_run_sale_anonymize(sk_cli_t *cli)
{
    int64_t order_count = 0;
    uint32_t sale;

    return sk_cli_connect_to_sale(cli, SK_REQUIRES_ALL, cli->operand, &sale) &&
                   sk_anonymize_sale(&cli->operation, sale, &order_count)
               ? print_erasure(cli, order_count)
               : sk_cli_report_error(cli);
}

sk_exit_e
sk_run_buyers_erase(sk_cli_t *cli)
{
    int64_t order_count = 0;

    return sk_cli_connect(cli, SK_REQUIRES_REDIS) &&
                   sk_erase_buyer(&cli->operation, sk_text_from_string(cli->operand), &order_count)
               ? print_erasure(cli, order_count)
               : sk_cli_report_error(cli);
}
