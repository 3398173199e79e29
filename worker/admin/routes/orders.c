#include "worker/admin/routes/orders.h"

#include "worker/admin/page.h"
#include "worker/operations/export.h"
#include "worker/operations/order_cancel.h"
#include "worker/operations/sale_details.h"

static bool
write_listed_order(void *context, const sk_export_row_t *row)
{
    sk_admin_page_t *page = context;

    if (sk_admin_page_add_row(page, "%s", sk_export_row_get_value(row, "id")->text.data)) {
        sk_export_row_write_json(&page->request->json, row);
    }
    return true;
}

bool
sk_admin_list_orders(sk_admin_request_t *request)
{
    sk_operation_t *operation = &request->operation;
    const char *sale_name = sk_admin_get_query(request, "sale");
    const char *state = sk_admin_get_query(request, "state");
    sk_order_query_t query = {.buyer = sk_admin_get_query(request, "buyer")};
    sk_admin_page_t page;

    if (!sk_admin_page_begin(&page, request)) {
        return false;
    }
    query.limit = page.query_limit;
    query.after_id = page.after[0] != '\0' ? page.after : nullptr;
    if (query.after_id != nullptr && !sk_id_parse(sk_text_from_string(page.after), &(sk_id_t){})) {
        return sk_admin_page_reject_cursor(&page);
    }
    return (state == nullptr ||
            sk_parse_stored_order_state(state, &query.state, &operation->error)) &&
           (sale_name == nullptr || sk_find_sale(operation, sale_name, &query.sale)) &&
           sk_export_orders(operation, &query, write_listed_order, &page) &&
           sk_admin_page_end(&page);
}

static bool
write_order(void *json, const sk_export_row_t *row)
{
    sk_export_row_write_json(json, row);
    return true;
}

static bool
parse_order_id(sk_admin_request_t *request, sk_id_t *id)
{
    return sk_parse_order_id(request->parameters[0], id, &request->operation.error);
}

bool
sk_admin_get_order(sk_admin_request_t *request)
{
    char id_text[SK_ID_TEXT_LEN + 1];
    sk_id_t id;

    if (!parse_order_id(request, &id)) {
        return false;
    }
    sk_id_format(&id, id_text);
    return sk_export_orders(&request->operation, &(sk_order_query_t){.id = id_text}, write_order,
                            &request->json) &&
           (request->response.len > 0 ||
            sk_operation_fail(&request->operation, SK_ERROR_NOT_FOUND,
                              "no stored order has the id %s", id_text));
}

bool
sk_admin_cancel_order(sk_admin_request_t *request)
{
    sk_cancel_result_t result;
    bool restock = false;
    sk_id_t id;

    if (!sk_admin_parse_flag(request, "restock", &restock) || !parse_order_id(request, &id) ||
        !sk_cancel_order(&request->operation, &id, restock, &result)) {
        return false;
    }
    sk_cancel_result_write_json(&request->json, &result);
    return true;
}
