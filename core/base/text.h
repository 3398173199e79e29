/* Validation, parsing and encoding of text. All functions are thread-safe. */
#ifndef SK_CORE_BASE_TEXT_H
#define SK_CORE_BASE_TEXT_H

#include "core/base/buffer.h"

#define SK_TIME_SIZE sizeof("2027-01-02T03:04:05.678Z")
constexpr int64_t SK_TIME_MAX_MS = 253'402'300'799'999; /* the end of the year 9999 */

/* Strict UTF-8: no overlong form, surrogate or code point past U+10FFFF. */
[[nodiscard]] bool sk_text_is_utf8(sk_text_t text);

/* Strict UTF-8 without control characters, so safe for a PostgreSQL text column or a log line. */
[[nodiscard]] bool sk_text_is_plain(sk_text_t text);

/* Copies plain `text` of 1 to size-1 bytes, with a NUL. Otherwise false, and `out` is unchanged. */
[[nodiscard]] bool sk_text_copy_plain(char *out, size_t size, sk_text_t text);

/* Parses unsigned decimal digits. False if `text` has anything else or exceeds `max`. */
[[nodiscard]] bool sk_text_parse_number(sk_text_t text, uint64_t max, uint64_t *number);

/* Returns the text before the first `separator`, or all of it, and advances `rest` past that. */
sk_text_t sk_text_split(sk_text_t *rest, char separator);

/* If `text` starts with `prefix`, advances it past the prefix and returns true. */
bool sk_text_skip_prefix(sk_text_t *text, const char *prefix);

/* Removes a leading byte-order mark, and white space at both ends. */
sk_text_t sk_text_trim(sk_text_t text);

/* Whether `text` starts and ends with the same single or double quotation mark. */
[[nodiscard]] bool sk_text_is_quoted(sk_text_t text);

constexpr int SK_QUOTED_TEXT_MAX = 64;

typedef struct {
    char text[SK_QUOTED_TEXT_MAX + sizeof("\"...\"")];
} sk_quoted_t;

constexpr int SK_PARSE_ERROR_SIZE = 256;

/* Writes a parser's error message to `error`, and returns `error`. */
[[gnu::format(printf, 2, 3)]]
const char *sk_format_parse_error(char error[SK_PARSE_ERROR_SIZE], const char *format, ...);

/*
 * Returns untrusted `text` in double quotes, as plain text for an error message. A control
 * character or invalid sequence becomes '?', and "..." replaces all after SK_QUOTED_TEXT_MAX bytes.
 */
sk_quoted_t sk_text_quote(sk_text_t text);

/* RFC 3339 in UTC, with milliseconds. */
void sk_text_format_time(char out[SK_TIME_SIZE], int64_t time_ms);

void sk_text_add_percent_encoded(sk_buf_t *out, sk_text_t text);
void sk_text_add_hex(sk_buf_t *out, const void *bytes, size_t len);
void sk_text_add_base64url(sk_buf_t *out, const void *bytes, size_t len);

typedef enum {
    SK_BASE64,   /* padding is optional */
    SK_BASE64URL /* no padding */
} sk_base64_e;

/* Appends the decoded bytes. False for any character outside the alphabet. */
[[nodiscard]] bool sk_text_decode_base64(sk_buf_t *out, sk_text_t text, sk_base64_e alphabet);

#endif
