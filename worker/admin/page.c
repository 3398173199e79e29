#include "worker/admin/page.h"

#include <stdarg.h>

#include "core/base/text.h"

constexpr int LIMIT_DEFAULT = 100;
constexpr int LIMIT_MAX = 1000;

bool
sk_admin_page_reject_cursor(sk_admin_page_t *page)
{
    return sk_error_set(&page->request->operation.error, SK_ERROR_INVALID_INPUT, "cursor",
                        "\"%s\" is not a next_cursor of this list",
                        sk_sanitize_string(sk_admin_get_query(page->request, "cursor")).text);
}

static bool
decode_cursor(sk_admin_page_t *page, const char *cursor)
{
    sk_buf_t key = {};
    bool is_valid = sk_text_decode_base64(&key, sk_text_from_string(cursor), SK_BASE64URL) &&
                    sk_text_copy_plain(page->after, sizeof(page->after), sk_buf_get_text(&key));

    sk_buf_free(&key);
    return is_valid || sk_admin_page_reject_cursor(page);
}

bool
sk_admin_page_begin(sk_admin_page_t *page, sk_admin_request_t *request)
{
    const char *cursor = sk_admin_get_query(request, "cursor");
    int64_t limit = LIMIT_DEFAULT;

    *page = (sk_admin_page_t){.request = request};
    if (!sk_admin_get_query_number(request, "limit", 1, LIMIT_MAX, &limit) ||
        (cursor != nullptr && !decode_cursor(page, cursor))) {
        return false;
    }
    page->query_limit = limit + 1;
    sk_json_begin_object(&request->json, nullptr);
    sk_json_begin_array(&request->json, "data");
    return true;
}

bool
sk_admin_page_get_number(sk_admin_page_t *page, uint64_t max, int64_t *number)
{
    uint64_t value = 0;

    if (page->after[0] == '\0') {
        return true;
    }
    if (!sk_text_parse_number(sk_text_from_string(page->after), max, &value)) {
        return sk_admin_page_reject_cursor(page);
    }
    *number = (int64_t) value;
    return true;
}

bool
sk_admin_page_add_row(sk_admin_page_t *page, const char *key_format, ...)
{
    va_list arguments;

    if (++page->row_count >= page->query_limit) {
        return false;
    }
    va_start(arguments, key_format);
    vsnprintf(page->last_key, sizeof(page->last_key), key_format, arguments);
    va_end(arguments);
    return true;
}

bool
sk_admin_page_end(sk_admin_page_t *page)
{
    sk_json_t *json = &page->request->json;
    sk_buf_t cursor = {};

    if (page->row_count >= page->query_limit) {
        sk_text_add_base64url(&cursor, page->last_key, strlen(page->last_key));
    }
    sk_json_end_array(json);
    sk_json_write_text(json, "next_cursor", sk_buf_get_text(&cursor));
    sk_json_end_object(json);
    json->out->failed |= cursor.failed;
    sk_buf_free(&cursor);
    return true;
}
