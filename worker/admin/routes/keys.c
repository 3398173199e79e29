#include "worker/admin/routes/keys.h"

#include <inttypes.h>

#include "worker/admin/page.h"
#include "worker/operations/admin_changes.h"

bool
sk_admin_get_key(sk_admin_request_t *request)
{
    sk_admin_key_write_json(&request->json, &request->key);
    return true;
}

static bool
write_change(void *context, const sk_export_row_t *row)
{
    sk_admin_page_t *page = context;

    if (sk_admin_page_add_row(page, "%" PRId64, sk_export_row_get_value(row, "id")->number)) {
        sk_export_row_write_json(&page->request->json, row);
    }
    return true;
}

bool
sk_admin_list_changes(sk_admin_request_t *request)
{
    sk_admin_page_t page;
    int64_t before_id = 0;

    return sk_admin_page_begin(&page, request) &&
           sk_admin_page_get_number(&page, INT64_MAX, &before_id) &&
           sk_export_admin_changes(&request->operation, before_id, page.query_limit, write_change,
                                   &page) &&
           sk_admin_page_end(&page);
}
