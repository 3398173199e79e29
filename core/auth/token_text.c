/* Unwraps tokens and finds cookies, without copying. */
#include "core/auth/token_text.h"

#include "core/base/text.h"

/* Removes one layer. Returns false if `value` has none. */
static bool
remove_wrapper(sk_text_t *value)
{
    static const struct {
        const char *prefix;
        size_t suffix_len; /* the suffix is the prefix again, or empty */
    } wrappers[] = {{"\"", 1},      {"'", 1},       {"%22", 3},      {"\\\"", 2},
                    {"bearer ", 0}, {"bearer+", 0}, {"bearer%20", 0}};

    for (size_t i = 0; i < SK_COUNT(wrappers); i++) {
        sk_text_t prefix = sk_text_from_string(wrappers[i].prefix);
        size_t suffix_len = wrappers[i].suffix_len;

        if (value->len >= prefix.len + suffix_len &&
            sk_text_equals_ignoring_case((sk_text_t){value->data, prefix.len}, prefix) &&
            memcmp(value->data + value->len - suffix_len, prefix.data, suffix_len) == 0) {
            *value = sk_text_trim(
                (sk_text_t){value->data + prefix.len, value->len - prefix.len - suffix_len});
            return true;
        }
    }
    return false;
}

sk_text_t
sk_token_unwrap(sk_text_t value)
{
    /* No wrapper starts with the 'e' that encodes the opening brace of a JWT. */
    while (value.len > 0 && value.data[0] != 'e' && remove_wrapper(&value)) {
    }
    bool is_empty = value.len == 0 || sk_text_equals_string(value, "null") ||
                    sk_text_equals_string(value, "undefined");
    return is_empty ? (sk_text_t){} : value;
}

sk_text_t
sk_cookie_find_next(sk_text_t *rest, sk_text_t name)
{
    while (rest->len > 0) {
        sk_text_t value = sk_text_split(rest, ';');
        if (sk_text_equals_ignoring_case(sk_text_trim(sk_text_split(&value, '=')), name) &&
            value.len > 0) {
            return sk_text_trim(value);
        }
    }
    return (sk_text_t){};
}
