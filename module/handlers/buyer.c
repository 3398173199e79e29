/* Shows who is logged in, without I/O. */
#include "module/handlers/buyer.h"

#include "module/http/response.h"

void
sk_handle_buyer(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    char storage[256];
    sk_buf_t body = SK_BUF_ON(storage);
    sk_json_t json = sk_json_create_writer(&body);

    sk_json_begin_object(&json, nullptr);
    sk_json_write_string(&json, "buyer", request->buyer);
    sk_json_end_object(&json);
    sk_response_send_buffer(request, SK_OK, SK_JSON_TYPE, &body);
}
