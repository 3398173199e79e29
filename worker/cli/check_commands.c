#include "worker/cli/check_commands.h"

#include <inttypes.h>
#include <stdio.h>

#include "worker/operations/audit.h"
#include "worker/operations/doctor.h"

static void
print_finding(void *, const sk_finding_t *finding)
{
    printf("%-4s  %-10s  %s: %s\n", sk_severity_get_name(finding->severity), finding->server,
           finding->check, finding->detail);
    if (finding->advice != nullptr) {
        printf("%18s-> %s\n", "", finding->advice);
    }
}

sk_exit_e
sk_run_doctor(sk_cli_t *cli)
{
    sk_exit_e exit_code = SK_EXIT_OK;
    sk_doctor_result_t result;

    if (!sk_cli_open(cli, SK_REQUIRES_ALL)) {
        return sk_cli_report_error(cli);
    }
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        result = sk_check_servers_to_json(&cli->operation, &json);
        exit_code = sk_print_json(&json);
    } else {
        result = sk_check_servers(&cli->operation, print_finding, nullptr);
        printf("\nPassed: %d. Warnings: %d. Failures: %d.\n", result.counts[SK_SEVERITY_OK],
               result.counts[SK_SEVERITY_WARNING], result.counts[SK_SEVERITY_FAILURE]);
    }
    return result.counts[SK_SEVERITY_FAILURE] > 0 ? SK_EXIT_CHECK_FAILED : exit_code;
}

static void
print_audit_report(const sk_audit_report_t *report)
{
    const sk_sale_t *sale = &report->details.config.record;
    sk_held_units_t held = sk_sum_held_units(report->held, sale->item_count);
    int64_t stock = (int64_t) sk_sale_sum_stock(sale);

    for (int64_t i = 0; i < report->fault_count && i < SK_AUDIT_FAULTS_MAX; i++) {
        printf("FAULT %s: %s\n", report->faults[i].kind, report->faults[i].detail);
    }
    if (report->fault_count > 0) {
        printf("%s FAILED the audit. Faults: %" PRId64 ".\n", sale->name, report->fault_count);
        printf(strcmp(report->faults[0].kind, "data_loss") == 0
                   ? "`seckill sale recover %s --dry-run` lists every lost order.\n"
                   : "If only Redis is wrong, `seckill sale rebuild %s` repairs it.\n",
               sale->name);
        return;
    }
    printf("%s is sound: stock %" PRId64 " = %" PRId64 " left + %" PRId64 " unpaid + %" PRId64
           " paid, with at most one live order a buyer, %s.\n",
           sale->name, stock, stock - held.unpaid - held.paid, held.unpaid, held.paid,
           report->details.is_retired ? "in PostgreSQL (it is over, and no longer in Redis)"
                                      : "in PostgreSQL and Redis");
    if (sk_sale_is_ranked(sale)) {
        printf("Ranks: %" PRId64 " lost entries, %" PRId64 " overtaken orders.\n",
               report->lost_entry_count, report->overtaken_count);
    }
}

sk_exit_e
sk_run_audit(sk_cli_t *cli)
{
    sk_exit_e exit_code = SK_EXIT_OK;
    sk_audit_report_t report;
    uint32_t sale;

    if (!sk_cli_connect_to_sale(cli, SK_REQUIRES_REDIS, cli->operand, &sale) ||
        !sk_audit_sale(&cli->operation, sale, &report)) {
        return sk_cli_report_error(cli);
    }
    if (sk_cli_has_option(cli, SK_OPT_JSON)) {
        sk_json_t json = sk_json_create_writer(&(sk_buf_t){});
        sk_audit_report_write_json(&json, &report);
        exit_code = sk_print_json(&json);
    } else if (report.waiting_for == nullptr) {
        print_audit_report(&report);
    }
    if (report.waiting_for != nullptr) {
        return sk_report_failure(SK_EXIT_PENDING,
                                 "no result, since the sale was not at rest within --wait: %s. "
                                 "Check that `seckill worker` is running, pause a busy sale, or "
                                 "raise --wait",
                                 report.waiting_for);
    }
    return report.fault_count > 0 ? SK_EXIT_CHECK_FAILED : exit_code;
}
