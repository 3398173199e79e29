#include "worker/operations/sale_disposal.h"

#include "generated/sql.h"
#include "worker/operations/erasure_log.h"
#include "worker/operations/sale_change.h"
#include "worker/operations/sale_store.h"
#include "worker/postgres/sales.h"

typedef struct {
    sk_operation_t *operation;
    uint32_t sale;
    const char *check_sql; /* returns why the sale must be kept as it is, or null */
    const char *write_sql; /* returns no row, or the number of changed orders */
    sk_values_t write_parameters;

    sk_sale_details_t details;
    const char *side_effect; /* what a refusal leaves behind; null if nothing */
    int64_t order_count;
} disposal_t;

static bool
refuse_disposal(const disposal_t *disposal, const char *reason)
{
    const char *name = disposal->details.config.record.name;

    if (disposal->side_effect == nullptr) {
        return sk_operation_fail(disposal->operation, SK_ERROR_CONFLICT,
                                 "nothing was changed: %s %s", name, reason);
    }
    return sk_operation_fail(disposal->operation, SK_ERROR_PARTIAL_RESULT,
                             "%s is now %s, but was kept because it %s", name,
                             disposal->side_effect, reason);
}

static bool
check_sale(const disposal_t *disposal)
{
    PGresult *rows = sk_db_query(&disposal->operation->connections->db, disposal->check_sql,
                                 SK_VALUES(sk_bind_int(disposal->sale)));
    bool ok = rows == nullptr
                  ? sk_operation_fail_unavailable(disposal->operation)
                  : PQntuples(rows) == 0 || sk_db_is_null(rows, 0, "error") ||
                        refuse_disposal(disposal, sk_db_get_text(rows, 0, "error").data);

    PQclear(rows);
    return ok;
}

/* A rebuild's barrier stores every order that nginx has acknowledged, so the check sees it. */
static bool
drain_sale(disposal_t *disposal)
{
    sk_sale_details_t *details = &disposal->details;
    const sk_sale_t *record = &details->config.record;
    bool has_ended =
        record->ended || (record->ends_at_ms != 0 && record->ends_at_ms <= details->now_ms);

    if (!has_ended && !record->paused) {
        disposal->side_effect = "paused";
        if (!sk_pause_sale(disposal->operation, disposal->sale, false, details)) {
            return false;
        }
    }
    return sk_rebuild_sale(disposal->operation, disposal->sale, details) && check_sale(disposal);
}

static bool
retire_sale(disposal_t *disposal)
{
    sk_operation_t *operation = disposal->operation;
    bool is_retiring = false;

    if (!sk_db_write(&operation->connections->db, sk_sql_sales_end_and_retire,
                     SK_VALUES(sk_bind_int(disposal->sale)), &is_retiring)) {
        return sk_operation_fail_unavailable(operation);
    }
    if (!is_retiring) {
        return refuse_disposal(disposal, "is being rebuilt; try again in a few seconds");
    }
    disposal->side_effect = "ended";
    return sk_finish_builds(operation, &disposal->sale, 1) ||
           sk_operation_fail_unavailable(operation);
}

static bool
write_under_lock(disposal_t *disposal)
{
    sk_operation_t *operation = disposal->operation;
    sk_db_t *db = &operation->connections->db;
    sk_stored_sale_t locked;

    sk_db_begin(db, SK_DB_WRITE);
    bool ok =
        (sk_sale_lock(db, disposal->sale, &locked) || sk_operation_fail_unavailable(operation)) &&
        check_sale(disposal) &&
        (sk_db_query_number(db, disposal->write_sql, disposal->write_parameters,
                            &disposal->order_count) ||
         sk_operation_fail_unavailable(operation));
    if (!ok) {
        sk_db_rollback(db);
        return false;
    }
    return sk_db_commit(db) || sk_operation_fail_unavailable(operation);
}

/* `log_scope`, unless null, is erased from the change log at the end. */
static bool
dispose_of_sale(disposal_t *disposal, const sk_erasure_scope_t *log_scope)
{
    sk_operation_t *operation = disposal->operation;
    sk_db_t *db = &operation->connections->db;
    int64_t saved_timeout_ms = db->timeout_ms;

    if (!sk_sale_details_load(db, disposal->sale, &disposal->details)) {
        return sk_operation_fail_unavailable(operation);
    }
    bool ok = check_sale(disposal) && (disposal->details.is_retired || drain_sale(disposal)) &&
              retire_sale(disposal);
    db->timeout_ms = SK_TABLE_SCAN_TIMEOUT_MS;
    ok = ok && write_under_lock(disposal) &&
         (log_scope == nullptr || sk_erase_from_change_log(db, log_scope) ||
          sk_operation_fail_unavailable(operation));
    db->timeout_ms = saved_timeout_ms;

    /* A worker would complete only the step that is pending, and not the disposal. */
    if (!ok && (operation->error.code == SK_ERROR_PENDING ||
                operation->error.code == SK_ERROR_UNAVAILABLE)) {
        return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE,
                                 "not finished, so repeat the command: %s",
                                 operation->error.message);
    }
    return ok;
}

bool
sk_delete_sale(sk_operation_t *operation, uint32_t sale)
{
    disposal_t disposal = {operation, sale, sk_sql_sales_select_deletion_error, sk_sql_sales_delete,
                           .write_parameters = SK_VALUES(sk_bind_int(sale))};

    return dispose_of_sale(&disposal, nullptr);
}

void
sk_deletion_write_json(sk_json_t *json, const char *sale_name)
{
    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "sale", sale_name);
    sk_json_write_bool(json, "deleted", true);
    sk_json_end_object(json);
}

bool
sk_anonymize_sale(sk_operation_t *operation, uint32_t sale, int64_t *order_count)
{
    disposal_t disposal = {
        operation, sale, sk_sql_erasures_select_sale_error, sk_sql_erasures_anonymize_sale,
        .write_parameters = SK_VALUES(sk_bind_int(sale), sk_bind_string(SK_ERASED_PREFIX))};
    bool ok = dispose_of_sale(&disposal, &(sk_erasure_scope_t){.sale = sale});

    *order_count = disposal.order_count;
    return ok;
}
