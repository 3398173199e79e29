#include "worker/admin/server.h"

#include <microhttpd.h>
#include <signal.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "worker/admin/dispatch.h"
#include "worker/admin/listener.h"
#include "worker/admin/response.h"

constexpr unsigned CONNECTIONS_MAX = 512;
constexpr unsigned IDLE_TIMEOUT_S = 10;

/* A request's body while it arrives. */
typedef struct {
    sk_buf_t bytes;
    bool is_too_large;
} upload_t;

static bool
is_declared_too_large(struct MHD_Connection *connection)
{
    const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");

    return length != nullptr &&
           !sk_text_parse_number(sk_text_from_string(length), SK_ADMIN_BODY_MAX, &(uint64_t){});
}

static bool
respond(sk_admin_request_t *request, upload_t *upload, sk_admin_pool_t *pool)
{
    request->json = sk_json_create_writer(&request->response);
    if (upload->is_too_large) {
        sk_admin_set_problem(request, MHD_HTTP_CONTENT_TOO_LARGE, "too_large",
                             "the body has more than %d bytes", SK_ADMIN_BODY_MAX);
        return sk_admin_send_response(request, nullptr);
    }
    size_t len = upload->bytes.len;
    sk_buf_add(&upload->bytes, "", 1);
    request->body = (sk_text_t){upload->bytes.data, len};
    return !upload->bytes.failed && sk_admin_dispatch_request(request, pool);
}

/* Called once for the headers, once for each piece of the body, and once more at its end. */
static enum MHD_Result
on_request(void *pool, struct MHD_Connection *connection, const char *url, const char *method,
           const char *, const char *data, size_t *data_len, void **state)
{
    upload_t *upload = *state;

    if (upload == nullptr) {
        upload = calloc(1, sizeof(*upload));
        *state = upload;
        if (upload == nullptr) {
            return MHD_NO;
        }
        upload->is_too_large = is_declared_too_large(connection);
        if (!upload->is_too_large) {
            return MHD_YES;
        }
    } else if (*data_len > 0) {
        upload->is_too_large |= upload->bytes.len + *data_len > SK_ADMIN_BODY_MAX;
        sk_buf_add(&upload->bytes, data, upload->is_too_large ? 0 : *data_len);
        *data_len = 0;
        return MHD_YES;
    }
    sk_admin_request_t request = {
        .connection = connection,
        .method = method,
        .path = url + (url[0] == '/'),
        .operation.wait_ms = SK_WAIT_DEFAULT_MS,
        .status = MHD_HTTP_OK,
    };
    return respond(&request, upload, pool) ? MHD_YES : MHD_NO;
}

static void
on_completed(void *, struct MHD_Connection *, void **state, enum MHD_RequestTerminationCode)
{
    upload_t *upload = *state;

    if (upload != nullptr) {
        sk_buf_free(&upload->bytes);
        free(upload);
        *state = nullptr;
    }
}

static bool
serve_until_signal(int listener_fd, const char *address, sk_admin_pool_t *pool, sk_error_t *error)
{
    sigset_t signals;
    int signal_number = 0;

    /* Blocked before any thread starts, so that only sigwait receives them. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr,
        nullptr, on_request, pool, MHD_OPTION_LISTEN_SOCKET, listener_fd,
        MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, nullptr, MHD_OPTION_END);
    if (daemon == nullptr) {
        return sk_error_set(error, SK_ERROR_OUT_OF_MEMORY, nullptr, "cannot start the HTTP server");
    }
    sk_log("admin API %s listening on %s", SK_VERSION, address);
    sigwait(&signals, &signal_number);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    MHD_stop_daemon(daemon);
    sk_log("admin API stopped");
    return true;
}

bool
sk_admin_serve(const char *address, const sk_settings_t *settings, sk_error_t *error)
{
    sk_admin_pool_t pool;
    int listener_fd = -1;

    sk_log_enable();
    if (sk_admin_pool_open(&pool, settings)) {
        listener_fd = sk_admin_open_listener(address, error);
    } else {
        sk_error_set(error, SK_ERROR_INVALID_INPUT, nullptr, "%s", sk_get_error());
    }
    bool has_served = listener_fd >= 0 && serve_until_signal(listener_fd, address, &pool, error);
    sk_admin_pool_close(&pool);
    return has_served;
}
