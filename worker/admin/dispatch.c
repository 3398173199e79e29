#include "worker/admin/dispatch.h"

#include <microhttpd.h>
#include <strings.h>

#include "core/base/text.h"
#include "worker/admin/response.h"
#include "worker/admin/routes.h"
#include "worker/operations/admin_changes.h"
#include "worker/operations/migrate.h"

/* Returns absent text unless the request has a bearer token. */
static sk_text_t
get_bearer_token(const sk_admin_request_t *request)
{
    static const char scheme[] = "Bearer ";
    const char *header =
        MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, "Authorization");

    return header != nullptr && strncasecmp(header, scheme, strlen(scheme)) == 0
               ? sk_text_trim(sk_text_from_string(header + strlen(scheme)))
               : (sk_text_t){};
}

typedef struct {
    const sk_admin_route_t *route;
    sk_error_t *error;
    unsigned seen_mask;
} query_check_t;

/* A misspelled filter must not be ignored, because the list would then look filtered. */
static enum MHD_Result
check_query_parameter(void *context, enum MHD_ValueKind, const char *name, size_t name_len,
                      const char *value, size_t value_len)
{
    query_check_t *check = context;
    const char *const *names = check->route->query_names;
    sk_text_t name_text = {name, name_len};

    for (unsigned i = 0; i < SK_COUNT(check->route->query_names) && names[i] != nullptr; i++) {
        if (!sk_text_equals_string(name_text, names[i])) {
            continue;
        }
        if ((check->seen_mask >> i & 1) != 0 || !sk_text_is_plain((sk_text_t){value, value_len})) {
            sk_error_set(check->error, SK_ERROR_INVALID_INPUT, names[i],
                         "must be given once, as UTF-8 without control characters");
            return MHD_NO;
        }
        check->seen_mask |= 1U << i;
        return MHD_YES;
    }
    sk_error_set(check->error, SK_ERROR_INVALID_INPUT, nullptr,
                 "this route has no query parameter \"%s\"",
                 sk_sanitize_for_display(name_text).text);
    return MHD_NO;
}

static bool
check_input(sk_admin_request_t *request, const sk_admin_route_t *route)
{
    query_check_t check = {.route = route, .error = &request->operation.error};

    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, check_query_parameter,
                                &check);
    return check.error->code == SK_ERROR_NONE &&
           ((sk_text_is_utf8(request->body) && strlen(request->body.data) == request->body.len) ||
            sk_error_set(check.error, SK_ERROR_INVALID_INPUT, nullptr,
                         "the body must be JSON in UTF-8"));
}

static void
run_handler(sk_admin_request_t *request, const sk_admin_route_t *route)
{
    bool is_change = strcmp(route->method, "GET") != 0;
    bool records_body = request->body.len > 0 && (route->flags & SK_ROUTE_PRIVATE_BODY) == 0;
    sk_admin_change_t change = {request->key.name, route->method, request->path,
                                records_body ? request->body.data : nullptr};
    int64_t change_id = 0;

    if (is_change && !request->key.can_write) {
        sk_admin_set_problem(request, MHD_HTTP_FORBIDDEN, "forbidden",
                             "%s needs a write key, and the key \"%s\" has the scope read",
                             route->method, request->key.name);
        return;
    }
    if (!check_input(request, route) ||
        (is_change && !sk_record_admin_change(&request->operation, &change, &change_id)) ||
        !route->handler(request)) {
        sk_admin_set_operation_problem(request);
    }
    if (change_id != 0) {
        sk_finish_admin_change(&request->operation, change_id, request->status);
    }
}

/* Tries twice, because PostgreSQL may have closed a connection while it was idle in the pool. */
static bool
authenticate(sk_admin_request_t *request, sk_text_t token)
{
    sk_operation_t *operation = &request->operation;

    if (!sk_require_current_schema(operation)) {
        operation->error = (sk_error_t){};
        if (!sk_require_current_schema(operation)) {
            return false;
        }
    }
    return sk_find_admin_key(operation, token, &request->key);
}

static void
authenticate_and_run(sk_admin_request_t *request, const sk_admin_route_t *route, sk_text_t token)
{
    sk_operation_t *operation = &request->operation;

    if (authenticate(request, token)) {
        run_handler(request, route);
    } else if (operation->error.code == SK_ERROR_NOT_FOUND) {
        sk_admin_set_problem(request, MHD_HTTP_UNAUTHORIZED, "unauthorized", "%s",
                             operation->error.message);
    } else {
        /* The cause names servers, which a caller who is not authenticated must not learn. */
        sk_warn("cannot check an admin key: %s", operation->error.message);
        sk_admin_set_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "unavailable",
                             "the key cannot be checked; the log of `seckill admin` has the cause");
    }
}

static void
serve_route(sk_admin_request_t *request, const sk_admin_route_t *route, sk_admin_pool_t *pool)
{
    sk_text_t token = get_bearer_token(request);
    bool is_slow = (route->flags & SK_ROUTE_SLOW) != 0;

    if (token.len == 0) {
        sk_admin_set_problem(request, MHD_HTTP_UNAUTHORIZED, "unauthorized",
                             "send the header \"Authorization: Bearer KEY\"");
        return;
    }
    request->operation.connections = sk_admin_pool_borrow(pool, is_slow);
    if (request->operation.connections == nullptr) {
        sk_admin_set_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "busy",
                             "too many requests are running; nothing was changed");
        return;
    }
    authenticate_and_run(request, route, token);
    sk_admin_pool_return(pool, request->operation.connections, is_slow);
}

bool
sk_admin_dispatch_request(sk_admin_request_t *request, sk_admin_pool_t *pool)
{
    char storage[64];
    sk_buf_t allow = SK_BUF_ON(storage);
    const sk_admin_route_t *route = sk_admin_find_route(request, &allow);

    if (route != nullptr) {
        serve_route(request, route, pool);
    } else if (allow.len > 0) {
        sk_admin_set_problem(request, MHD_HTTP_METHOD_NOT_ALLOWED, "method_not_allowed",
                             "this path takes %s", allow.data);
    } else {
        sk_admin_set_problem(request, MHD_HTTP_NOT_FOUND, "not_found", "\"%s\" is not a route",
                             sk_sanitize_string(request->path).text);
    }
    bool is_queued = sk_admin_send_response(request, allow.data);
    sk_buf_free(&allow);
    return is_queued;
}
