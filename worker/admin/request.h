/* One request to the admin API: its input, and the JSON response that its handler writes. */
#ifndef SK_WORKER_ADMIN_REQUEST_H
#define SK_WORKER_ADMIN_REQUEST_H

#include <stdio.h>

#include "core/base/json_read.h"
#include "core/base/json_write.h"
#include "worker/operations/admin_keys.h"

constexpr int SK_ADMIN_BODY_MAX = 1024 * 1024;
constexpr int SK_ADMIN_PATH_PARAMETERS_MAX = 2;
constexpr int SK_ADMIN_PATH_MAX = 512;

typedef struct {
    struct MHD_Connection *connection;
    const char *method;
    const char *path; /* percent-decoded, without the leading slash */
    sk_text_t body;   /* followed by a NUL */
    sk_admin_key_t key;

    /* What the route's wildcards matched, in order. */
    char parameters[SK_ADMIN_PATH_PARAMETERS_MAX][SK_ADMIN_PATH_MAX];
    sk_operation_t operation;

    unsigned status; /* 200 unless the handler sets another */
    sk_buf_t response;
    sk_json_t json; /* writes to `response` */
    FILE *file;     /* if not null, the response is this file's contents; the server closes it */
} sk_admin_request_t;

/* Writes one JSON value and returns true, or fails as an operation does. */
typedef bool sk_admin_handler_f(sk_admin_request_t *request);

/* Returns a query parameter, which the router has checked to be plain text, or null. */
const char *sk_admin_get_query(const sk_admin_request_t *request, const char *name);

/* Reads a query parameter from `min` to `max`. Leaves `number` unchanged if it is absent. */
[[nodiscard]] bool sk_admin_get_query_number(sk_admin_request_t *request, const char *name,
                                             int64_t min, int64_t max, int64_t *number);

typedef struct {
    const char *key;
    sk_json_type_e type;
    bool is_required;
} sk_admin_member_t;

/*
 * Fills `fields[i]` from the body's member `members[i]`, and rejects other members and types. An
 * empty body is an empty object.
 */
[[nodiscard]] bool sk_admin_parse_body(sk_admin_request_t *request,
                                       const sk_admin_member_t *members, sk_json_field_t *fields,
                                       size_t count);

/* Reads a body whose only member is the optional boolean `key`, which defaults to false. */
[[nodiscard]] bool sk_admin_parse_flag(sk_admin_request_t *request, const char *key, bool *value);

/* Finds the sale that the first path parameter names. */
[[nodiscard]] bool sk_admin_find_sale(sk_admin_request_t *request, uint32_t *sale);

#endif
