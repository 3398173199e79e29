#include "worker/operations/display_text.h"

#include <stdio.h>

#include "core/base/text.h"
#include "core/base/url.h"

constexpr int UTF8_MAX_BYTES = 4;

static bool
contains_substring(sk_text_t text, const char *substring)
{
    return text.len > 0 && memmem(text.data, text.len, substring, strlen(substring)) != nullptr;
}

/* Returns the byte length of the first character of `text`, or zero if it is not printable. */
static size_t
measure_printable_character(sk_text_t text)
{
    for (size_t len = 1; len <= UTF8_MAX_BYTES && len <= text.len; len++) {
        if (sk_text_is_plain((sk_text_t){text.data, len})) {
            return len;
        }
    }
    return 0;
}

/*
 * A server's URL may have a password anywhere. Any other, such as a payment link, is shown whole
 * except for its userinfo, so that a mistake in it is visible.
 */
static void
add_redacted_url(sk_buf_t *out, sk_text_t text)
{
    static const char *const server_names[] = {"redis", "amqp", "postgres"};
    const char *separator = memmem(text.data, text.len, "://", strlen("://"));
    sk_text_t prefix = {text.data, (size_t) (separator - text.data) + strlen("://")};
    sk_text_t rest = {text.data + prefix.len, text.len - prefix.len};
    bool is_server_url = contains_substring(prefix, "@");

    for (size_t i = 0; i < SK_COUNT(server_names); i++) {
        is_server_url |= contains_substring(prefix, server_names[i]);
    }
    if (is_server_url) {
        sk_url_add_redacted(out, text);
        return;
    }
    const char *at_sign = memrchr(rest.data, '@', rest.len);
    sk_text_t userinfo = {rest.data, at_sign == nullptr ? 0 : (size_t) (at_sign - rest.data)};
    sk_buf_add(out, prefix.data, prefix.len);
    if (userinfo.len > 0 &&
        (contains_substring(userinfo, ":") || !contains_substring(userinfo, "/"))) {
        sk_buf_add_string(out, "***");
        rest = (sk_text_t){at_sign, rest.len - userinfo.len};
    }
    sk_buf_add(out, rest.data, rest.len);
}

sk_display_text_t
sk_sanitize_for_display(sk_text_t text)
{
    sk_display_text_t result = {};
    sk_buf_t redacted = {};
    size_t offset = 0;

    if (contains_substring(text, "password=")) {
        text = sk_text_from_string("(text with a password)");
    } else if (contains_substring(text, "://")) {
        add_redacted_url(&redacted, text);
        text = sk_buf_get_text(&redacted);
    }
    while (text.len > 0 && offset + UTF8_MAX_BYTES + sizeof("...") <= sizeof(result.text)) {
        size_t len = measure_printable_character(text);
        if (len > 0) {
            memcpy(result.text + offset, text.data, len);
            offset += len;
        } else {
            offset += (size_t) snprintf(result.text + offset, sizeof("\\xff"), "\\x%02x",
                                        (unsigned char) text.data[0]);
            len = 1;
        }
        text = (sk_text_t){text.data + len, text.len - len};
    }
    snprintf(result.text + offset, sizeof("..."), "%s", text.len > 0 ? "..." : "");
    sk_buf_free(&redacted);
    return result;
}
