/* Validates the URL that a shop sets for one order. */
#include "core/model/pay_url.h"

#include <strings.h>

#include "core/base/json_read.h"

/* An allowlist, because a browser accepts many spellings of the schemes that run script. */
static const char *const schemes[] = {"https://", "http://", "weixin://", "alipays://"};

/* Returns null, or a phrase that follows the URL in an error message. */
static const char *
validate_url(const char *url)
{
    for (const char *c = url; *c != '\0'; c++) {
        if ((unsigned char) *c > '~' || strchr(" \"<>\\", *c) != nullptr) {
            return "has a space, quote, angle bracket, backslash or non-ASCII character; "
                   "percent-encode it";
        }
    }
    for (size_t i = 0; i < SK_COUNT(schemes); i++) {
        size_t scheme_len = strlen(schemes[i]);
        if (strncasecmp(url, schemes[i], scheme_len) == 0) {
            size_t host_len = strcspn(url + scheme_len, "/?#");
            return host_len > 0 && strcspn(url + scheme_len, "@") >= host_len
                       ? nullptr
                       : "needs a host name, with no user in it";
        }
    }
    return "does not start with https://, http://, weixin:// or alipays://";
}

const char *
sk_pay_url_parse_body(sk_text_t body, char url[SK_PAY_URL_MAX + 1], char error[SK_PARSE_ERROR_SIZE])
{
    sk_buf_t text = {};
    sk_json_field_t field = {.path = "pay_url", .long_text = &text};
    sk_quoted_t invalid_key;
    const char *cause = sk_json_extract_strictly(body, &field, 1, &invalid_key);
    bool is_copied = sk_text_copy_plain(url, SK_PAY_URL_MAX + 1, sk_buf_get_text(&text));

    sk_buf_free(&text);
    if (cause != nullptr) {
        return sk_format_parse_error(error, "%s%s%s; expected {\"pay_url\": URL}", cause,
                                     invalid_key.text[0] != '\0' ? ", " : "", invalid_key.text);
    }
    if (!is_copied) {
        return sk_format_parse_error(
            error,
            "\"pay_url\" is %s; expected a string of 1 to %d bytes without control characters",
            sk_json_describe_value(&field).text, SK_PAY_URL_MAX);
    }
    cause = validate_url(url);
    return cause == nullptr
               ? nullptr
               : sk_format_parse_error(error, "\"pay_url\" %s %s",
                                       sk_text_quote(sk_text_from_string(url)).text, cause);
}
