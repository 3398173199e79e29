#include "worker/operations/order_cancel.h"

#include "generated/sql.h"
#include "worker/operations/queued_action.h"
#include "worker/postgres/schema.h"

bool
sk_parse_order_id(const char *text, sk_id_t *id, sk_error_t *error)
{
    return sk_id_parse(sk_text_from_string(text), id) ||
           sk_error_set(error, SK_ERROR_INVALID_INPUT, "id",
                        "\"%s\" is not an order id, of %d letters and digits",
                        sk_sanitize_string(text).text, SK_ID_TEXT_LEN);
}

/* Leaves `result` unchanged if the order is not stored. */
static bool
load_order_state(sk_db_t *db, sk_cancel_result_t *result)
{
    PGresult *row =
        sk_db_query(db, sk_sql_orders_select_state, SK_VALUES(sk_bind_string(result->id)));
    bool succeeded = row != nullptr;

    if (PQntuples(row) == 1) {
        sk_text_t state = sk_db_get_text(row, 0, "state");
        succeeded = sk_order_state_parse(state, &result->state) ||
                    sk_fail("order %s has the unknown state \"%s\"", result->id, state.data);
        result->is_refund_due = sk_db_get_number(row, 0, "was_paid");
        result->is_restocked = !sk_db_get_number(row, 0, "written_off");
    }
    PQclear(row);
    return succeeded;
}

static bool
is_order_live(const sk_cancel_result_t *result)
{
    return sk_order_is_live(&(sk_order_t){.state = result->state});
}

static bool
check_closed(sk_db_t *db, void *result, bool *is_applied)
{
    bool succeeded = load_order_state(db, result);

    *is_applied = !is_order_live(result);
    return succeeded;
}

static bool
reject_closed_order(sk_operation_t *operation, const sk_cancel_result_t *result)
{
    return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                             "order %s is already %s; nothing was changed", result->id,
                             sk_order_state_get_name(result->state));
}

bool
sk_cancel_order(sk_operation_t *operation, const sk_id_t *id, bool restock,
                sk_cancel_result_t *result)
{
    sk_part_t part = {.kind = SK_PART_CANCEL,
                      .cancel = {.order = *id, .by_operator = true, .restock = restock}};

    *result = (sk_cancel_result_t){.state = SK_ORDER_PENDING};
    sk_id_format(id, result->id);
    if (!sk_schema_check(&operation->connections->db) ||
        !load_order_state(&operation->connections->db, result)) {
        return sk_operation_fail_unavailable(operation);
    }
    if (result->state == SK_ORDER_PENDING) {
        return sk_operation_fail(operation, SK_ERROR_NOT_FOUND,
                                 "there is no order %s, unless a worker has yet to store it",
                                 result->id);
    }
    if (!is_order_live(result)) {
        return reject_closed_order(operation, result);
    }
    if (!sk_apply_through_queue(operation, &part, "cancel", check_closed, result)) {
        return false;
    }
    if (result->state != SK_ORDER_CANCELLED) {
        return reject_closed_order(operation, result);
    }
    return !result->is_refund_due || result->is_restocked == restock ||
           sk_operation_fail(
               operation, SK_ERROR_PARTIAL_RESULT, "an earlier cancel %s",
               restock ? "wrote the units off; run `seckill orders restock`"
                       : "put the units back on sale; correct the stock with `seckill sale set`");
}

void
sk_cancel_result_write_json(sk_json_t *json, const sk_cancel_result_t *result)
{
    sk_json_begin_object(json, nullptr);
    sk_json_write_string(json, "id", result->id);
    sk_json_write_string(json, "state", sk_order_state_get_name(result->state));
    sk_json_write_bool(json, "restocked", result->is_restocked);
    sk_json_write_bool(json, "refund_due", result->is_refund_due);
    sk_json_end_object(json);
}
