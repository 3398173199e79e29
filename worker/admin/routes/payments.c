#include "worker/admin/routes/payments.h"

#include "worker/admin/page.h"
#include "worker/operations/export.h"
#include "worker/operations/order_cancel.h"
#include "worker/operations/payment_actions.h"
#include "worker/operations/sale_details.h"

/* A row's key is "PROVIDER/ID". A provider's name has no slash. */
static bool
write_listed_payment(void *context, const sk_export_row_t *row)
{
    sk_admin_page_t *page = context;

    if (sk_admin_page_add_row(page, "%s/%s", sk_export_row_get_value(row, "provider")->text.data,
                              sk_export_row_get_value(row, "payment")->text.data)) {
        sk_export_row_write_json(&page->request->json, row);
    }
    return true;
}

bool
sk_admin_list_payments(sk_admin_request_t *request)
{
    sk_operation_t *operation = &request->operation;
    const char *sale_name = sk_admin_get_query(request, "sale");
    const char *status = sk_admin_get_query(request, "status");
    sk_payment_query_t query = {};
    sk_admin_page_t page;

    if (!sk_admin_page_begin(&page, request)) {
        return false;
    }
    query.limit = page.query_limit;
    if (page.after[0] != '\0') {
        char *slash = strchr(page.after, '/');
        if (slash == nullptr) {
            return sk_admin_page_reject_cursor(&page);
        }
        *slash = '\0';
        query.after_provider = page.after;
        query.after_payment = slash + 1;
    }
    return (status == nullptr || sk_payment_query_set_status(&query, status, &operation->error)) &&
           (sale_name == nullptr || sk_find_sale(operation, sale_name, &query.sale)) &&
           sk_export_payments(operation, &query, write_listed_payment, &page) &&
           sk_admin_page_end(&page);
}

/* Returns true. */
static bool
write_payment(sk_admin_request_t *request, const sk_payment_t *payment)
{
    sk_json_begin_object(&request->json, nullptr);
    sk_payment_write_members(&request->json, payment);
    sk_json_end_object(&request->json);
    return true;
}

bool
sk_admin_pay_order(sk_admin_request_t *request)
{
    sk_payment_t payment;
    sk_id_t id;

    return sk_admin_parse_body(request, nullptr, nullptr, 0) &&
           sk_parse_order_id(request->parameters[0], &id, &request->operation.error) &&
           sk_pay_order(&request->operation, &id, &payment) && write_payment(request, &payment);
}

bool
sk_admin_dismiss_payment(sk_admin_request_t *request)
{
    sk_payment_t payment;

    return sk_admin_parse_body(request, nullptr, nullptr, 0) &&
           sk_dismiss_payment(&request->operation, request->parameters[0], request->parameters[1],
                              &payment) &&
           write_payment(request, &payment);
}
