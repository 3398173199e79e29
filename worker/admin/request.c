#include "worker/admin/request.h"

#include <inttypes.h>
#include <microhttpd.h>

#include "core/base/text.h"
#include "worker/operations/sale_details.h"

#define reject_input(request, field, ...)                                                          \
    sk_error_set(&(request)->operation.error, SK_ERROR_INVALID_INPUT, field, __VA_ARGS__)

const char *
sk_admin_get_query(const sk_admin_request_t *request, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);

    return value != nullptr && value[0] != '\0' ? value : nullptr;
}

bool
sk_admin_get_query_number(sk_admin_request_t *request, const char *name, int64_t min, int64_t max,
                          int64_t *number)
{
    const char *text = sk_admin_get_query(request, name);
    uint64_t value = 0;

    if (text == nullptr) {
        return true;
    }
    if (!sk_text_parse_number(sk_text_from_string(text), (uint64_t) max, &value) ||
        (int64_t) value < min) {
        return reject_input(request, name, "\"%s\" is not a number from %" PRId64 " to %" PRId64,
                            sk_sanitize_string(text).text, min, max);
    }
    *number = (int64_t) value;
    return true;
}

static bool
check_member(sk_admin_request_t *request, const sk_admin_member_t *member,
             const sk_json_field_t *field)
{
    static const char *const type_names[] = {
        [SK_JSON_BOOL] = "true or false", [SK_JSON_NUMBER] = "a number",
        [SK_JSON_STRING] = "a string",    [SK_JSON_ARRAY] = "an array",
        [SK_JSON_OBJECT] = "an object",
    };

    if (field->type == SK_JSON_ABSENT) {
        return !member->is_required || reject_input(request, member->key, "is required");
    }
    if (field->type != member->type) {
        return reject_input(request, member->key, "must be %s, not %s", type_names[member->type],
                            sk_json_describe_value(field).text);
    }
    return member->type != SK_JSON_STRING ||
           (sk_json_get_field_text(field, SK_JSON_STRING).data != nullptr &&
            sk_text_is_plain(sk_json_get_field_text(field, SK_JSON_STRING))) ||
           reject_input(request, member->key,
                        "must be text of up to %d bytes, without control characters",
                        SK_JSON_VALUE_MAX);
}

bool
sk_admin_parse_body(sk_admin_request_t *request, const sk_admin_member_t *members,
                    sk_json_field_t *fields, size_t count)
{
    sk_text_t body = sk_text_trim(request->body);
    sk_quoted_t invalid_key = {};

    for (size_t i = 0; i < count; i++) {
        sk_json_init_field(&fields[i], members[i].key, nullptr);
    }
    const char *error =
        body.len > 0 ? sk_json_extract_strictly(body, fields, count, &invalid_key) : nullptr;
    if (error != nullptr) {
        return reject_input(request, nullptr, "%s%s%s", error,
                            invalid_key.text[0] != '\0' ? ": " : "", invalid_key.text);
    }
    for (size_t i = 0; i < count; i++) {
        if (!check_member(request, &members[i], &fields[i])) {
            return false;
        }
    }
    return true;
}

bool
sk_admin_parse_flag(sk_admin_request_t *request, const char *key, bool *value)
{
    sk_json_field_t field;

    if (!sk_admin_parse_body(request, &(sk_admin_member_t){key, SK_JSON_BOOL, false}, &field, 1)) {
        return false;
    }
    *value = sk_text_equals_string(sk_json_get_field_text(&field, SK_JSON_BOOL), "true");
    return true;
}

bool
sk_admin_find_sale(sk_admin_request_t *request, uint32_t *sale)
{
    return sk_find_sale(&request->operation, request->parameters[0], sale);
}
