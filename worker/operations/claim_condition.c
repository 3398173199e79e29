/* A condition is compared literally, so a mistyped one would silently refuse every buyer. */
#include "worker/operations/claim_condition.h"

#include "core/base/json_read.h"
#include "worker/operations/display_text.h"
#include "worker/runtime/log.h"

/* Returns null, or the reason why `condition`, which is plain text, is invalid. */
static const char *
find_condition_error(sk_text_t condition)
{
    sk_text_t value = condition;
    sk_text_t claim = sk_text_split(&value, '=');

    if (claim.len == 0 || value.len == 0) {
        return "is not CLAIM=VALUE, such as tier=gold";
    }
    if (claim.len > SK_JSON_PATH_MAX) {
        static_assert(SK_JSON_PATH_MAX == 64, "the message below states the limit");
        return "has a claim name of more than 64 bytes";
    }
    if (value.data[0] == '=' || strchr("!<>", claim.data[claim.len - 1]) != nullptr) {
        return "has another operator, but only \"=\" is supported";
    }
    if (sk_text_trim(claim).len < claim.len || sk_text_trim(value).len < value.len) {
        return "has a space before or after its claim or value";
    }
    if (strchr("\"'", claim.data[0]) != nullptr || strchr("\"'[", value.data[0]) != nullptr) {
        return "has quotes or brackets; write the claim and the value without them";
    }
    /* A distinguished name, as in groups=cn=vip,ou=shop, is one value. */
    if (memchr(value.data, ',', value.len) != nullptr &&
        memchr(value.data, '=', value.len) == nullptr) {
        return "has a list, but a condition takes one value";
    }
    return nullptr;
}

bool
sk_parse_claim_condition(sk_text_t text, char *out, size_t size)
{
    out[0] = '\0';
    if (text.len == 0) {
        return true;
    }
    if (!sk_text_copy_plain(out, size, text)) {
        return sk_fail("\"%s\" is not CLAIM=VALUE in up to %zu bytes of UTF-8 without control "
                       "characters",
                       sk_sanitize_for_display(text).text, size - 1);
    }
    const char *reason = find_condition_error(text);
    return reason == nullptr || sk_fail("\"%s\" %s", sk_sanitize_for_display(text).text, reason);
}
