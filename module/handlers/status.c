/* Serves the status of sales from the sale cache, without I/O. */
#include "module/handlers/status.h"

#include "module/handlers/sale_list.h"
#include "module/http/response.h"

void
sk_handle_status(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    char storage[2048];
    sk_buf_t body = SK_BUF_ON(storage);

    if (cached_sale == nullptr) {
        sk_handle_sale_list(request);
        return;
    }
    sk_cached_sale_write_json(&body, cached_sale, sk_request_get_redis_time_ms(request));
    sk_response_send_buffer(request, SK_OK, SK_JSON_TYPE, &body);
}
