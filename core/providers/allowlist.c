/* Stores and searches the ids that a directive lists. */
#include "core/providers/allowlist.h"

#include <ctype.h>

bool
sk_allowlist_add(sk_allowlist_t *list, const char *prefix, sk_text_t id)
{
    sk_text_t suffix = id;
    bool is_valid = sk_text_skip_prefix(&suffix, prefix) && suffix.len > 0;

    for (size_t i = 0; is_valid && i < suffix.len; i++) {
        is_valid = isalnum((unsigned char) suffix.data[i]) || suffix.data[i] == '_';
    }
    if (is_valid) {
        sk_buf_add(&list->ids, id.data, id.len);
        sk_buf_add_string(&list->ids, " ");
    }
    return is_valid && !list->ids.failed;
}

const char *
sk_allowlist_check(const sk_allowlist_t *list, const char *parameter, sk_text_t id,
                   char error[SK_PARSE_ERROR_SIZE])
{
    for (sk_text_t rest = sk_buf_get_text(&list->ids); rest.len > 0;) {
        if (sk_text_equals(sk_text_split(&rest, ' '), id)) {
            return nullptr;
        }
    }
    return sk_format_parse_error(error,
                                 "%s is %s, which seckill_payments does not list in %s=", parameter,
                                 sk_text_quote(id).text, parameter);
}

void
sk_allowlist_free(sk_allowlist_t *list)
{
    sk_buf_free(&list->ids);
}
