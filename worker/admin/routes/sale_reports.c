#include "worker/admin/routes/sale_reports.h"

#include <errno.h>

#include "worker/admin/page.h"
#include "worker/operations/audit.h"
#include "worker/operations/export.h"
#include "worker/operations/sale_draw.h"
#include "worker/operations/sale_report.h"

bool
sk_admin_get_report(sk_admin_request_t *request)
{
    sk_sale_report_t report;
    uint32_t sale = 0;

    if (!sk_admin_find_sale(request, &sale) ||
        !sk_get_sale_report(&request->operation, sale, &report)) {
        return false;
    }
    sk_sale_report_write_json(&request->json, &report);
    return true;
}

bool
sk_admin_audit_sale(sk_admin_request_t *request)
{
    sk_audit_report_t report;
    uint32_t sale = 0;

    if (!sk_admin_find_sale(request, &sale) || !sk_audit_sale(&request->operation, sale, &report)) {
        return false;
    }
    sk_audit_report_write_json(&request->json, &report);
    return true;
}

static bool
flush_to_file(void *file, sk_buf_t *buffer)
{
    bool is_written = !buffer->failed && fwrite(buffer->data, 1, buffer->len, file) == buffer->len;

    sk_buf_clear(buffer);
    return is_written && fflush(file) == 0;
}

/* A report can have millions of entries, so it goes to a temporary file and is sent from there. */
bool
sk_admin_get_draw_report(sk_admin_request_t *request)
{
    sk_operation_t *operation = &request->operation;
    uint32_t sale = 0;

    if (!sk_admin_find_sale(request, &sale)) {
        return false;
    }
    request->file = tmpfile();
    if (request->file != nullptr &&
        sk_write_draw_report(operation, sale, &request->json, flush_to_file, request->file) &&
        flush_to_file(request->file, &request->response)) {
        return true;
    }
    if (operation->error.code == SK_ERROR_NONE || operation->error.code == SK_ERROR_ABORTED) {
        sk_operation_fail(operation, SK_ERROR_ABORTED, "cannot write a temporary file: %s",
                          strerror(errno));
    }
    return false;
}

static bool
write_event(void *context, const char *, sk_text_t json)
{
    sk_admin_page_t *page = context;
    sk_json_field_t seq;

    sk_json_init_field(&seq, "seq", nullptr);
    if (sk_json_extract_fields(json, &seq, 1, 0) != nullptr) {
        return false;
    }
    if (sk_admin_page_add_row(page, "%s", seq.text)) {
        sk_buf_add_string(&page->request->response, page->row_count > 1 ? "," : "");
        sk_buf_add(&page->request->response, json.data, json.len);
    }
    return true;
}

bool
sk_admin_list_events(sk_admin_request_t *request)
{
    sk_admin_page_t page;
    sk_event_query_t query = {};

    if (!sk_admin_page_begin(&page, request)) {
        return false;
    }
    query.limit = page.query_limit;
    return sk_admin_get_query_number(request, "after", 0, INT64_MAX, &query.after_seq) &&
           sk_admin_page_get_number(&page, INT64_MAX, &query.after_seq) &&
           sk_admin_find_sale(request, &query.sale) &&
           sk_export_events(&request->operation, &query, write_event, &page) &&
           sk_admin_page_end(&page);
}
