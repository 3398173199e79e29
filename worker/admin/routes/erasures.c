#include "worker/admin/routes/erasures.h"

#include "worker/operations/buyer_erase.h"
#include "worker/operations/sale_disposal.h"

bool
sk_admin_delete_sale(sk_admin_request_t *request)
{
    uint32_t sale = 0;

    if (!sk_admin_parse_body(request, nullptr, nullptr, 0) || !sk_admin_find_sale(request, &sale) ||
        !sk_delete_sale(&request->operation, sale)) {
        return false;
    }
    sk_deletion_write_json(&request->json, request->parameters[0]);
    return true;
}

bool
sk_admin_anonymize_sale(sk_admin_request_t *request)
{
    int64_t order_count = 0;
    uint32_t sale = 0;

    if (!sk_admin_parse_body(request, nullptr, nullptr, 0) || !sk_admin_find_sale(request, &sale) ||
        !sk_anonymize_sale(&request->operation, sale, &order_count)) {
        return false;
    }
    sk_erasure_write_json(&request->json, order_count);
    return true;
}

bool
sk_admin_erase_buyer(sk_admin_request_t *request)
{
    sk_json_field_t buyer;
    int64_t order_count = 0;

    if (!sk_admin_parse_body(request, &(sk_admin_member_t){"buyer", SK_JSON_STRING, true}, &buyer,
                             1) ||
        !sk_erase_buyer(&request->operation, sk_text_from_string(buyer.text), &order_count)) {
        return false;
    }
    sk_erasure_write_json(&request->json, order_count);
    return true;
}
