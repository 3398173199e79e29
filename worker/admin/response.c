#include "worker/admin/response.h"

#include <microhttpd.h>
#include <stdarg.h>
#include <unistd.h>

static void
close_file(sk_admin_request_t *request)
{
    if (request->file != nullptr) {
        fclose(request->file);
        request->file = nullptr;
    }
}

static void
write_problem(sk_admin_request_t *request, unsigned status, const char *code, const char *field,
              const char *detail)
{
    sk_json_t *json = &request->json;

    close_file(request);
    sk_buf_clear(&request->response);
    *json = sk_json_create_writer(&request->response);
    request->status = status;
    sk_json_begin_object(json, nullptr);
    sk_json_write_number(json, "status", status);
    sk_json_write_string(json, "code", code);
    sk_json_write_string(json, "title", MHD_get_reason_phrase_for(status));
    sk_json_write_string(json, "detail", detail);
    sk_json_write_string(json, "field", field);
    sk_json_end_object(json);
}

void
sk_admin_set_problem(sk_admin_request_t *request, unsigned status, const char *code,
                     const char *detail_format, ...)
{
    char detail[sizeof(request->operation.error.message)];
    va_list arguments;

    va_start(arguments, detail_format);
    vsnprintf(detail, sizeof(detail), detail_format, arguments);
    va_end(arguments);
    write_problem(request, status, code, nullptr, detail);
}

void
sk_admin_set_operation_problem(sk_admin_request_t *request)
{
    static const struct {
        unsigned status;
        const char *code;
    } problems[] = {
        [SK_ERROR_NONE] = {MHD_HTTP_INTERNAL_SERVER_ERROR, "internal_error"},
        [SK_ERROR_INVALID_INPUT] = {MHD_HTTP_BAD_REQUEST, "bad_request"},
        [SK_ERROR_NOT_FOUND] = {MHD_HTTP_NOT_FOUND, "not_found"},
        [SK_ERROR_CONFLICT] = {MHD_HTTP_CONFLICT, "conflict"},
        [SK_ERROR_PARTIAL_RESULT] = {MHD_HTTP_CONFLICT, "partial_result"},
        [SK_ERROR_UNAVAILABLE] = {MHD_HTTP_SERVICE_UNAVAILABLE, "unavailable"},
        [SK_ERROR_PENDING] = {MHD_HTTP_GATEWAY_TIMEOUT, "pending"},
        [SK_ERROR_ABORTED] = {MHD_HTTP_INTERNAL_SERVER_ERROR, "internal_error"},
        [SK_ERROR_OUT_OF_MEMORY] = {MHD_HTTP_INTERNAL_SERVER_ERROR, "internal_error"},
    };
    const sk_error_t *error = &request->operation.error;

    write_problem(request, problems[error->code].status, problems[error->code].code,
                  error->field[0] != '\0' ? error->field : nullptr, error->message);
}

static struct MHD_Response *
create_response(sk_admin_request_t *request)
{
    if (request->file == nullptr) {
        return request->response.failed
                   ? nullptr
                   : MHD_create_response_from_buffer(request->response.len, request->response.data,
                                                     MHD_RESPMEM_MUST_COPY);
    }
    int fd = dup(fileno(request->file));
    struct MHD_Response *response =
        fd < 0 ? nullptr : MHD_create_response_from_fd64((uint64_t) ftello(request->file), fd);
    if (fd >= 0 && response == nullptr) {
        close(fd);
    }
    return response;
}

bool
sk_admin_send_response(sk_admin_request_t *request, const char *allow)
{
    unsigned status = request->status;
    const char *const headers[][2] = {
        {"Content-Type", status < 400 ? "application/json" : "application/problem+json"},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : nullptr},
        {"Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? allow : nullptr},
        {"Retry-After", status == MHD_HTTP_SERVICE_UNAVAILABLE ? "1" : nullptr},
    };
    struct MHD_Response *response = create_response(request);

    close_file(request);
    sk_buf_free(&request->response);
    if (response == nullptr) {
        return false;
    }
    for (size_t i = 0; i < SK_COUNT(headers); i++) {
        if (headers[i][1] != nullptr) {
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
        }
    }
    bool is_queued = MHD_queue_response(request->connection, status, response) == MHD_YES;
    MHD_destroy_response(response);
    return is_queued;
}
