/* Extracts a token from a cookie or header value, as login frameworks write them. Thread-safe. */
#ifndef SK_CORE_AUTH_TOKEN_TEXT_H
#define SK_CORE_AUTH_TOKEN_TEXT_H

#include "core/base/buffer.h"

/*
 * Returns the part of `value` inside any quotes and "Bearer" prefixes, which may be
 * percent-encoded. The result is absent if nothing remains, or only a script's "null" or
 * "undefined".
 */
sk_text_t sk_token_unwrap(sk_text_t value);

/*
 * Returns the value of the next cookie called `name` in the Cookie header `rest`, and advances
 * `rest` past it. The result is absent if there is none.
 */
sk_text_t sk_cookie_find_next(sk_text_t *rest, sk_text_t name);

#endif
