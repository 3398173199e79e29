#include "worker/admin/routes/webhooks.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <yajl/yajl_tree.h>

#include "worker/admin/page.h"
#include "worker/operations/webhooks.h"

bool
sk_admin_list_webhooks(sk_admin_request_t *request)
{
    sk_admin_page_t page;
    sk_webhooks_t webhooks;
    int64_t after_id = 0;

    if (!sk_admin_page_begin(&page, request) ||
        !sk_admin_page_get_number(&page, INT32_MAX, &after_id) ||
        !sk_list_webhooks(&request->operation, after_id, &webhooks)) {
        return false;
    }
    for (size_t i = 0;
         i < webhooks.count && sk_admin_page_add_row(&page, "%" PRId64, webhooks.at[i].id); i++) {
        sk_webhook_write_json(&request->json, &webhooks.at[i]);
    }
    return sk_admin_page_end(&page);
}

/* Returns true. */
static bool
write_webhook(sk_admin_request_t *request, const sk_webhook_t *webhook)
{
    sk_webhook_write_json(&request->json, webhook);
    return true;
}

/* Reads the array `events` of a body whose syntax and depth sk_admin_parse_body has checked. */
static bool
parse_event_types(sk_admin_request_t *request, uint64_t *event_mask)
{
    sk_error_t *error = &request->operation.error;
    yajl_val root = yajl_tree_parse(sk_text_trim(request->body).data, nullptr, 0);
    yajl_val events = yajl_tree_get(root, (const char *[]){"events", nullptr}, yajl_t_array);
    size_t count = events != nullptr ? events->u.array.len : 0;
    bool ok = count > 0 || sk_error_set(error, SK_ERROR_INVALID_INPUT, "events",
                                        "must not be empty; omit it to receive every type");

    for (size_t i = 0; ok && i < count; i++) {
        const char *name = YAJL_GET_STRING(events->u.array.values[i]);
        ok = name != nullptr
                 ? sk_webhook_add_event_type(event_mask, sk_text_from_string(name), error)
                 : sk_error_set(error, SK_ERROR_INVALID_INPUT, "events", "must hold only strings");
    }
    yajl_tree_free(root);
    return ok;
}

bool
sk_admin_create_webhook(sk_admin_request_t *request)
{
    enum {
        URL,
        EVENTS
    };
    static const sk_admin_member_t members[] = {
        [URL] = {"url", SK_JSON_STRING, true},
        [EVENTS] = {"events", SK_JSON_ARRAY, false},
    };
    sk_json_field_t fields[SK_COUNT(members)];
    uint64_t event_mask = 0;
    sk_webhook_t webhook;

    request->status = MHD_HTTP_CREATED;
    return sk_admin_parse_body(request, members, fields, SK_COUNT(members)) &&
           (fields[EVENTS].type == SK_JSON_ABSENT || parse_event_types(request, &event_mask)) &&
           sk_create_webhook(&request->operation, fields[URL].text, event_mask, &webhook) &&
           write_webhook(request, &webhook);
}

bool
sk_admin_get_webhook(sk_admin_request_t *request)
{
    sk_webhook_t webhook;

    return sk_find_webhook(&request->operation, request->parameters[0], &webhook) &&
           write_webhook(request, &webhook);
}

bool
sk_admin_delete_webhook(sk_admin_request_t *request)
{
    sk_webhook_t webhook;

    return sk_admin_parse_body(request, nullptr, nullptr, 0) &&
           sk_delete_webhook(&request->operation, request->parameters[0], &webhook) &&
           write_webhook(request, &webhook);
}

bool
sk_admin_replay_webhook(sk_admin_request_t *request)
{
    enum {
        SALE,
        UNMATCHED,
        AFTER
    };
    static const sk_admin_member_t members[] = {
        [SALE] = {"sale", SK_JSON_STRING, false},
        [UNMATCHED] = {"unmatched", SK_JSON_BOOL, false},
        [AFTER] = {"after", SK_JSON_NUMBER, false},
    };
    sk_json_field_t fields[SK_COUNT(members)];
    uint64_t after_seq = 0;
    sk_webhook_t webhook;

    if (!sk_admin_parse_body(request, members, fields, SK_COUNT(members))) {
        return false;
    }
    bool has_after = fields[AFTER].type != SK_JSON_ABSENT;
    if (has_after &&
        !sk_text_parse_number(sk_text_from_string(fields[AFTER].text), INT64_MAX, &after_seq)) {
        return sk_error_set(&request->operation.error, SK_ERROR_INVALID_INPUT, "after",
                            "must be a whole number from 0");
    }
    sk_webhook_replay_t replay = {
        .sale = sk_json_get_field_text(&fields[SALE], SK_JSON_STRING).data,
        .is_unmatched = strcmp(fields[UNMATCHED].text, "true") == 0,
        .after_seq = has_after ? (int64_t) after_seq : -1,
    };
    return sk_replay_webhook(&request->operation, request->parameters[0], &replay, &webhook) &&
           write_webhook(request, &webhook);
}
