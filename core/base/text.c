/* Validation, parsing and encoding of text. */
#include "core/base/text.h"

#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

constexpr uint32_t NOT_UTF8 = UINT32_MAX;

static uint32_t
read_code_point(sk_text_t text, size_t *offset)
{
    static const uint32_t minimums[] = {0, 0x80, 0x800, 0x10000};
    uint32_t code_point = (unsigned char) text.data[(*offset)++];

    if (code_point < 0x80) {
        return code_point;
    }
    size_t continuation_count = code_point >= 0xf0 ? 3 : code_point >= 0xe0 ? 2 : 1;
    if (code_point < 0xc0 || code_point > 0xf4 || continuation_count > text.len - *offset) {
        return NOT_UTF8;
    }
    code_point &= 0x3fU >> continuation_count;
    for (size_t i = 0; i < continuation_count; i++) {
        unsigned char byte = (unsigned char) text.data[(*offset)++];
        if ((byte & 0xc0) != 0x80) {
            return NOT_UTF8;
        }
        code_point = code_point << 6 | (byte & 0x3f);
    }
    bool surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
    return code_point < minimums[continuation_count] || code_point > 0x10ffff || surrogate
               ? NOT_UTF8
               : code_point;
}

bool
sk_text_is_utf8(sk_text_t text)
{
    for (size_t offset = 0; offset < text.len;) {
        if ((unsigned char) text.data[offset] < 0x80) {
            offset++;
        } else if (read_code_point(text, &offset) == NOT_UTF8) {
            return false;
        }
    }
    return true;
}

static bool
is_printable(uint32_t code_point)
{
    return code_point != NOT_UTF8 && code_point >= 0x20 && (code_point < 0x7f || code_point > 0x9f);
}

const char *
sk_format_parse_error(char error[SK_PARSE_ERROR_SIZE], const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(error, SK_PARSE_ERROR_SIZE, format, args);
    va_end(args);
    return error;
}

sk_quoted_t
sk_text_quote(sk_text_t text)
{
    sk_quoted_t quoted = {};
    sk_buf_t out = SK_BUF_ON(quoted.text);

    sk_buf_add_string(&out, "\"");
    for (size_t offset = 0; offset < text.len;) {
        size_t start = offset;
        bool printable = is_printable(read_code_point(text, &offset));
        if (offset > SK_QUOTED_TEXT_MAX) {
            sk_buf_add_string(&out, "...");
            break;
        }
        sk_buf_add(&out, printable ? text.data + start : "?", printable ? offset - start : 1);
    }
    sk_buf_add_string(&out, "\"");
    return quoted;
}

bool
sk_text_is_plain(sk_text_t text)
{
    for (size_t offset = 0; offset < text.len;) {
        if (!is_printable(read_code_point(text, &offset))) {
            return false;
        }
    }
    return true;
}

bool
sk_text_copy_plain(char *out, size_t size, sk_text_t text)
{
    if (text.len == 0 || text.len >= size || !sk_text_is_plain(text)) {
        return false;
    }
    memcpy(out, text.data, text.len);
    out[text.len] = '\0';
    return true;
}

bool
sk_text_parse_number(sk_text_t text, uint64_t max, uint64_t *number)
{
    uint64_t value = 0;

    for (size_t i = 0; i < text.len; i++) {
        uint64_t digit = (uint64_t) (unsigned char) text.data[i] - '0';
        if (digit > 9 || digit > max || value > (max - digit) / 10) {
            return false;
        }
        value = value * 10 + digit;
    }
    if (text.len == 0) {
        return false;
    }
    *number = value;
    return true;
}

bool
sk_text_is_quoted(sk_text_t text)
{
    return text.len >= 2 && (text.data[0] == '"' || text.data[0] == '\'') &&
           text.data[text.len - 1] == text.data[0];
}

sk_text_t
sk_text_split(sk_text_t *rest, char separator)
{
    sk_text_t head = *rest;
    if (rest->len == 0) {
        return head;
    }
    const char *found = memchr(rest->data, separator, rest->len);
    size_t used = rest->len;
    if (found != nullptr) {
        head.len = (size_t) (found - rest->data);
        used = head.len + 1;
    }
    *rest = (sk_text_t){rest->data + used, rest->len - used};
    return head;
}

bool
sk_text_skip_prefix(sk_text_t *text, const char *prefix)
{
    size_t len = strlen(prefix);
    if (text->len < len || text->len == 0 || memcmp(text->data, prefix, len) != 0) {
        return false;
    }
    *text = (sk_text_t){text->data + len, text->len - len};
    return true;
}

static bool
is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

sk_text_t
sk_text_trim(sk_text_t text)
{
    sk_text_skip_prefix(&text, "\xef\xbb\xbf");
    while (text.len > 0 && is_space(text.data[0])) {
        text = (sk_text_t){text.data + 1, text.len - 1};
    }
    while (text.len > 0 && is_space(text.data[text.len - 1])) {
        text.len--;
    }
    return text;
}

static void
write_digits_backward(char *last, int64_t number)
{
    for (; number > 0; number /= 10) {
        *last-- = (char) ('0' + number % 10);
    }
}

/* Avoids strftime, which costs as much as the rest of an order's JSON. */
void
sk_text_format_time(char out[SK_TIME_SIZE], int64_t time_ms)
{
    time_ms = time_ms < 0 ? 0 : time_ms > SK_TIME_MAX_MS ? SK_TIME_MAX_MS : time_ms;
    time_t seconds = (time_t) (time_ms / 1000);
    struct tm parts;

    gmtime_r(&seconds, &parts);
    memcpy(out, "0000-00-00T00:00:00.000Z", SK_TIME_SIZE);
    write_digits_backward(out + 3, parts.tm_year + 1900);
    write_digits_backward(out + 6, parts.tm_mon + 1);
    write_digits_backward(out + 9, parts.tm_mday);
    write_digits_backward(out + 12, parts.tm_hour);
    write_digits_backward(out + 15, parts.tm_min);
    write_digits_backward(out + 18, parts.tm_sec);
    write_digits_backward(out + 22, time_ms % 1000);
}

static bool
is_alphanumeric(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

void
sk_text_add_percent_encoded(sk_buf_t *out, sk_text_t text)
{
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (is_alphanumeric(c) || c == '-' || c == '.' || c == '_' || c == '~') {
            sk_buf_add(out, &c, 1);
        } else {
            sk_buf_printf(out, "%%%02X", (unsigned char) c);
        }
    }
}

void
sk_text_add_hex(sk_buf_t *out, const void *bytes, size_t len)
{
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < len; i++) {
        unsigned char byte = ((const unsigned char *) bytes)[i];
        char pair[] = {digits[byte >> 4], digits[byte & 15]};
        sk_buf_add(out, pair, sizeof(pair));
    }
}

void
sk_text_add_base64url(sk_buf_t *out, const void *bytes, size_t len)
{
    if (!sk_buf_reserve(out, (len + 2) / 3 * 4 + 1)) {
        return;
    }
    char *cursor = out->data + out->len;
    EVP_EncodeBlock((unsigned char *) cursor, bytes, (int) len);
    for (; *cursor != '\0' && *cursor != '='; cursor++) {
        *cursor = (char) (*cursor == '+' ? '-' : *cursor == '/' ? '_' : *cursor);
    }
    out->len = (size_t) (cursor - out->data);
}

bool
sk_text_decode_base64(sk_buf_t *out, sk_text_t text, sk_base64_e alphabet)
{
    const char *last_two = alphabet == SK_BASE64 ? "+/" : "-_";

    while (alphabet == SK_BASE64 && text.len > 0 && text.data[text.len - 1] == '=') {
        text.len--;
    }
    size_t padded_len = (text.len + 3) / 4 * 4;
    if (text.len == 0 || text.len % 4 == 1 || text.len > INT32_MAX / 2 ||
        !sk_buf_reserve(out, padded_len * 2)) {
        return false;
    }

    /* OpenSSL decodes only padded standard base64, which is staged after the output area. */
    unsigned char *decoded = (unsigned char *) out->data + out->len;
    unsigned char *padded = decoded + padded_len;
    bool valid = true;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        valid &= is_alphanumeric(c) | (c == last_two[0]) | (c == last_two[1]);
        padded[i] = (unsigned char) (c == '-' ? '+' : c == '_' ? '/' : c);
    }
    memset(padded + text.len, '=', padded_len - text.len);
    if (!valid || EVP_DecodeBlock(decoded, padded, (int) padded_len) < 0) {
        return false;
    }
    out->len += text.len * 3 / 4;
    return true;
}
