/* GET sales. */
#ifndef SK_MODULE_HANDLERS_SALE_LIST_H
#define SK_MODULE_HANDLERS_SALE_LIST_H

#include "module/sale_cache/sale_request.h"

/* Appends the sale's public JSON object to `out`. */
void sk_cached_sale_write_json(sk_buf_t *out, const sk_cached_sale_t *cached_sale, int64_t now_ms);

/* Sends the page of sales that follows the query parameter `after`, or the first page. */
void sk_handle_sale_list(sk_request_t *request);

#endif
