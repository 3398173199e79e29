#include "worker/admin/routes/sales.h"

#include <microhttpd.h>

#include "clients/net/clock.h"
#include "worker/admin/page.h"
#include "worker/operations/sale_change.h"
#include "worker/operations/sale_create.h"
#include "worker/operations/sale_draw.h"
#include "worker/operations/sale_import.h"
#include "worker/operations/sale_status.h"

/* Writes the sale that a change returned. Returns true. */
static bool
write_sale(sk_admin_request_t *request, const sk_sale_details_t *details)
{
    sk_sale_details_write_json(&request->json, details);
    return true;
}

static bool
write_listed_sale(void *context, const sk_sale_details_t *details)
{
    sk_admin_page_t *page = context;

    return !sk_admin_page_add_row(page, "%u", details->config.record.number) ||
           write_sale(page->request, details);
}

bool
sk_admin_list_sales(sk_admin_request_t *request)
{
    sk_admin_page_t page;
    int64_t after_sale = 0;

    return sk_admin_page_begin(&page, request) &&
           sk_admin_page_get_number(&page, SK_SALE_NUMBER_MAX, &after_sale) &&
           sk_list_sales(&request->operation,
                         &(sk_sale_query_t){(uint32_t) after_sale, page.query_limit},
                         write_listed_sale, &page) &&
           sk_admin_page_end(&page);
}

static bool
create_sale(void *context, sk_text_t name, const sk_sale_input_t *input)
{
    sk_admin_request_t *request = context;
    sk_sale_config_t config;
    sk_create_request_t creation = {.configs = &config, .count = 1, .now_ms = sk_get_realtime_ms()};
    sk_sale_details_t details;

    request->status = MHD_HTTP_CREATED;
    return sk_sale_config_create(&config, name, input, creation.now_ms,
                                 &request->operation.error) &&
           sk_create_sales(&request->operation, &creation, &details) &&
           write_sale(request, &details);
}

bool
sk_admin_create_sale(sk_admin_request_t *request)
{
    return sk_parse_sale_json(request->body, create_sale, request, &request->operation.error);
}

bool
sk_admin_get_sale(sk_admin_request_t *request)
{
    sk_sale_status_t status;
    uint32_t sale = 0;

    if (!sk_admin_find_sale(request, &sale) ||
        !sk_get_sale_status(&request->operation, sale, &status)) {
        return false;
    }
    sk_sale_status_write_json(&request->json, &status);
    return true;
}

static bool
update_sale(void *context, sk_text_t name, const sk_sale_input_t *input)
{
    sk_admin_request_t *request = context;
    sk_sale_details_t details;
    uint32_t sale = 0;

    if (name.data != nullptr && !sk_text_equals_string(name, request->parameters[0])) {
        return sk_error_set(&request->operation.error, SK_ERROR_INVALID_INPUT, SK_SALE_NAME_KEY,
                            "cannot be changed to \"%s\"", sk_sanitize_for_display(name).text);
    }
    return sk_admin_find_sale(request, &sale) &&
           sk_update_sale(&request->operation, sale, input, &details) &&
           write_sale(request, &details);
}

bool
sk_admin_update_sale(sk_admin_request_t *request)
{
    return sk_parse_sale_json(request->body, update_sale, request, &request->operation.error);
}

bool
sk_admin_pause_sale(sk_admin_request_t *request)
{
    sk_sale_details_t details;
    uint32_t sale = 0;
    bool hold_expiry = false;

    return sk_admin_parse_flag(request, "hold_expiry", &hold_expiry) &&
           sk_admin_find_sale(request, &sale) &&
           sk_pause_sale(&request->operation, sale, hold_expiry, &details) &&
           write_sale(request, &details);
}

/* Runs an operation that takes nothing but the sale. */
static bool
change_sale(sk_admin_request_t *request,
            bool (*change)(sk_operation_t *, uint32_t, sk_sale_details_t *))
{
    sk_sale_details_t details;
    uint32_t sale = 0;

    return sk_admin_parse_body(request, nullptr, nullptr, 0) &&
           sk_admin_find_sale(request, &sale) && change(&request->operation, sale, &details) &&
           write_sale(request, &details);
}

bool
sk_admin_resume_sale(sk_admin_request_t *request)
{
    return change_sale(request, sk_resume_sale);
}

bool
sk_admin_end_sale(sk_admin_request_t *request)
{
    return change_sale(request, sk_end_sale);
}

bool
sk_admin_rebuild_sale(sk_admin_request_t *request)
{
    return change_sale(request, sk_rebuild_sale);
}

bool
sk_admin_draw_sale(sk_admin_request_t *request)
{
    sk_json_field_t randomness;
    sk_sale_details_t details;
    uint32_t sale = 0;

    return sk_admin_parse_body(request, &(sk_admin_member_t){"randomness", SK_JSON_STRING, true},
                               &randomness, 1) &&
           sk_admin_find_sale(request, &sale) &&
           sk_draw_sale(&request->operation, sale, randomness.text, &details) &&
           write_sale(request, &details);
}
