/* Renders the order's pay_url as a QR code, with libqrencode. */
#include "module/handlers/qr.h"

#include <qrencode.h>

#include "module/backend/redis/order_lookup.h"
#include "module/http/response.h"
#include "module/sale_cache/sale_request.h"

constexpr int QUIET_ZONE = 4;
constexpr int PIXELS_PER_MODULE = 8;

static bool
is_dark(const QRcode *code, int x, int y)
{
    return x < code->width && (code->data[y * code->width + x] & 1);
}

static void
write_svg(sk_buf_t *svg, const QRcode *code)
{
    int side = code->width + 2 * QUIET_ZONE;

    sk_buf_printf(svg,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" shape-rendering=\"crispEdges\">"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>"
                  "<path stroke=\"#000\" d=\"",
                  side * PIXELS_PER_MODULE, side * PIXELS_PER_MODULE, side, side);
    for (int y = 0; y < code->width; y++) {
        for (int x = 0; x < code->width; x++) {
            int start = x;
            while (is_dark(code, x, y)) {
                x++;
            }
            if (x > start) {
                sk_buf_add_string(svg, "M");
                sk_buf_add_decimal(svg, start + QUIET_ZONE);
                sk_buf_add_string(svg, " ");
                sk_buf_add_decimal(svg, y + QUIET_ZONE);
                sk_buf_add_string(svg, ".5h");
                sk_buf_add_decimal(svg, x - start);
            }
        }
    }
    sk_buf_add_string(svg, "\"/></svg>");
}

static QRcode *
encode_pay_url(const sk_order_t *order, const sk_sale_t *sale)
{
    sk_buf_t url = {};
    QRcode *code = nullptr;

    if (sk_order_format_pay_url(order, sale, &url) && !url.failed) {
        code = QRcode_encodeData((int) url.len, (unsigned char *) url.data, 0, QR_ECLEVEL_M);
    }
    sk_buf_free(&url);
    return code;
}

static void
handle_lookup_result(sk_request_t *request, sk_call_t *call, sk_outcome_e outcome)
{
    const sk_sale_t *sale = call->job->sale;
    const sk_order_t *order = &((const sk_order_lookup_job_t *) call->job)->order;

    if (outcome != SK_OK) {
        sk_response_send_problem(request, outcome, nullptr);
        return;
    }
    if (!sk_order_has_pay_url(order, sale)) {
        sk_response_send_problem(request, SK_NO_ORDER, "the order has no pay_url");
        return;
    }
    QRcode *code = encode_pay_url(order, sale);
    if (code == nullptr) {
        sk_response_send_problem(request, SK_NO_ORDER,
                                 "the order's pay_url does not fit in a QR code");
        return;
    }
    sk_buf_t svg = {};
    write_svg(&svg, code);
    QRcode_free(code);
    sk_response_send_buffer(request, SK_OK, "image/svg+xml", &svg);
}

void
sk_handle_qr(sk_request_t *request, sk_cached_sale_t *cached_sale)
{
    sk_request_look_up_order(request, cached_sale, handle_lookup_result);
}
