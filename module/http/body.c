/*
 * Reads a request body as it arrives, so that it is never written to disk and an oversized one is
 * rejected immediately, chunked or not. The request's pool owns the copy.
 */
#include "module/http/body.h"

#include "clients/net/clock.h"
#include "module/http/response.h"

static ngx_int_t
append_buffer(sk_request_t *request, ngx_buf_t *buf)
{
    size_t len = (size_t) ngx_buf_size(buf);
    u_char *end = (u_char *) request->body.data + request->body.len;

    if (len > request->body_capacity - request->body.len) {
        return NGX_HTTP_REQUEST_ENTITY_TOO_LARGE;
    }
    request->body.len += len;
    if (len == 0) {
        return NGX_OK;
    }
    /* An earlier module, such as mirror, may have had the body saved to a file. */
    if (!ngx_buf_in_memory(buf)) {
        return ngx_read_file(buf->file, end, len, buf->file_pos) == (ssize_t) len
                   ? NGX_OK
                   : NGX_HTTP_INTERNAL_SERVER_ERROR;
    }
    ngx_memcpy(end, buf->pos, len);
    if (request->r->reading_body) {
        buf->pos = buf->last;
    }
    return NGX_OK;
}

/* NGX_OK at the end of the body, NGX_AGAIN, or an HTTP status. */
static ngx_int_t
read_available_data(sk_request_t *request)
{
    ngx_http_request_t *r = request->r;

    for (;;) {
        for (ngx_chain_t *link = r->request_body->bufs; link != nullptr; link = link->next) {
            ngx_int_t rc = append_buffer(request, link->buf);
            if (rc != NGX_OK) {
                return rc;
            }
        }
        if (!r->reading_body) {
            return NGX_OK;
        }
        r->request_body->bufs = nullptr;
        ngx_int_t rc = ngx_http_read_unbuffered_request_body(r);
        if (rc >= NGX_HTTP_SPECIAL_RESPONSE || rc == NGX_ERROR) {
            return rc;
        }
        if (r->reading_body && r->request_body->bufs == nullptr) {
            return NGX_AGAIN;
        }
    }
}

static void
reject_body(sk_request_t *request, ngx_int_t status)
{
    ngx_http_request_t *r = request->r;

    if (r->request_body != nullptr) {
        r->keepalive = 0;
    }
    if (status == NGX_HTTP_REQUEST_ENTITY_TOO_LARGE) {
        char detail[64];
        snprintf(detail, sizeof(detail), "the body is over %zu KB",
                 request->route->body_max / 1024);
        sk_response_send_problem(request, SK_TOO_LARGE, detail);
    } else if (status == NGX_HTTP_BAD_REQUEST && !r->connection->error) {
        sk_response_send_problem(request, SK_BAD_REQUEST, "the body is malformed or cut short");
    } else {
        ngx_http_finalize_request(r, status);
    }
}

static void
handle_readable(ngx_http_request_t *r)
{
    sk_request_t *request = ngx_http_get_module_ctx(r, ngx_http_seckill_module);
    ngx_int_t rc = read_available_data(request);

    r->read_event_handler = rc == NGX_AGAIN ? handle_readable : ngx_http_block_reading;
    request->clock_ns = sk_clock_get_ns(CLOCK_MONOTONIC);
    if (rc == NGX_OK) {
        sk_log_debug(request, "read a body of %uz bytes", request->body.len);
        request->serve(request);
    } else if (rc != NGX_AGAIN) {
        reject_body(request, rc);
    }
}

void
sk_body_read(sk_request_t *request)
{
    size_t body_max = request->route->body_max;
    ngx_http_request_t *r = request->r;
    off_t content_length = r->headers_in.content_length_n;

    /* The remainder would parse as a different purchase, or trigger the other module's handler. */
    if (r->discard_body || (r->request_body != nullptr && r->request_body_no_buffering)) {
        ngx_log_error(NGX_LOG_ERR, r->connection->log, 0,
                      "seckill: another location has used up the request's body; "
                      "set \"proxy_request_buffering on\" there");
        r->keepalive = 0;
        ngx_http_finalize_request(r, NGX_HTTP_INTERNAL_SERVER_ERROR);
        return;
    }
    if (content_length <= 0 && !r->headers_in.chunked) {
        request->serve(request);
        return;
    }
    if (content_length > (off_t) body_max) {
        reject_body(request, NGX_HTTP_REQUEST_ENTITY_TOO_LARGE);
        return;
    }
    request->body_capacity = content_length > 0 ? (size_t) content_length : body_max;
    request->body.data = ngx_pnalloc(r->pool, request->body_capacity);
    if (request->body.data == nullptr) {
        sk_response_send_problem(request, SK_BUSY, nullptr);
        return;
    }

    r->request_body_no_buffering = 1;
    ngx_int_t rc = ngx_http_read_client_request_body(r, handle_readable);
    if (rc >= NGX_HTTP_SPECIAL_RESPONSE) {
        reject_body(request, rc);
    } else {
        /* Releases the reference that reading added; the router's own remains. */
        ngx_http_finalize_request(r, NGX_DONE);
    }
}
