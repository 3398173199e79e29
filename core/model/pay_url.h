/* The body of PUT orders/ID/pay_url. */
#ifndef SK_CORE_MODEL_PAY_URL_H
#define SK_CORE_MODEL_PAY_URL_H

#include "core/base/text.h"
#include "core/model/sale.h"

constexpr int SK_PAY_URL_BODY_MAX = 4096;

/*
 * Reads {"pay_url": URL} into `url`, which is then safe as a link on the buyer's page. Returns
 * null, or an error message that is static or in `error`.
 */
[[nodiscard]] const char *sk_pay_url_parse_body(sk_text_t body, char url[SK_PAY_URL_MAX + 1],
                                                char error[SK_PARSE_ERROR_SIZE]);

#endif
