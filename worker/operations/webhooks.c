#include "worker/operations/webhooks.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <strings.h>

#include "core/base/text.h"
#include "core/protocol/change.h"
#include "generated/sql.h"
#include "worker/operations/sale_details.h"

#define SECRET_PREFIX "whsec_"

bool
sk_webhook_add_event_type(uint64_t *event_mask, sk_text_t name, sk_error_t *error)
{
    sk_event_e event = sk_event_find(name);

    if (event == SK_EVENT_NONE) {
        return sk_error_set(error, SK_ERROR_INVALID_INPUT, "events",
                            "\"%s\" is not an event type, such as order.paid",
                            sk_sanitize_for_display(name).text);
    }
    *event_mask |= UINT64_C(1) << event;
    return true;
}

/* Returns null, or why `url` is invalid. That never quotes it, because it may contain a token. */
static const char *
find_url_error(const char *url)
{
    const char *error = nullptr;
    char *user = nullptr;

    if (strncasecmp(url, "http://", strlen("http://")) != 0 &&
        strncasecmp(url, "https://", strlen("https://")) != 0) {
        return "it must start with http:// or https://";
    }
    if (strlen(url) > SK_WEBHOOK_URL_MAX || !sk_text_is_plain(sk_text_from_string(url))) {
        return "it must be up to 255 bytes of UTF-8, without control characters";
    }
    CURLU *parsed = curl_url();
    CURLUcode code =
        parsed == nullptr ? CURLUE_OUT_OF_MEMORY : curl_url_set(parsed, CURLUPART_URL, url, 0);
    if (code != CURLUE_OK) {
        error = curl_url_strerror(code);
    } else if (curl_url_get(parsed, CURLUPART_USER, &user, 0) == CURLUE_OK) {
        error = "it must have no user name or password; the signature authenticates each request";
    }
    curl_free(user);
    curl_url_cleanup(parsed);
    return error;
}

static bool
insert_endpoint(sk_operation_t *operation, sk_text_t key, sk_webhook_t *webhook)
{
    sk_db_t *db = &operation->connections->db;
    int64_t endpoint_count = 0;
    PGresult *inserted = nullptr;

    sk_db_begin(db, SK_DB_WRITE);
    sk_db_execute(db, sk_sql_webhooks_lock_endpoints, SK_NO_VALUES);
    if (sk_db_query_number(db, sk_sql_webhooks_count_endpoints, SK_NO_VALUES, &endpoint_count) &&
        endpoint_count < SK_WEBHOOK_ENDPOINTS_MAX) {
        inserted = sk_db_query(db, sk_sql_webhooks_insert_endpoint,
                               SK_VALUES(sk_bind_string(webhook->url), sk_bind_bytes(key),
                                         sk_bind_bigint((int64_t) webhook->event_mask)));
    }
    if (PQntuples(inserted) > 0) {
        webhook->id = sk_db_get_number(inserted, 0, "id");
        webhook->created_at_ms = sk_db_get_number(inserted, 0, "created_at");
    }
    PQclear(inserted);
    if (!sk_db_commit(db)) {
        return sk_operation_fail_unavailable(operation);
    }
    if (endpoint_count >= SK_WEBHOOK_ENDPOINTS_MAX) {
        return sk_operation_fail(operation, SK_ERROR_CONFLICT,
                                 "there can be at most %d webhook endpoints; delete one first",
                                 SK_WEBHOOK_ENDPOINTS_MAX);
    }
    return webhook->id != 0 ||
           sk_operation_fail(operation, SK_ERROR_CONFLICT, "a webhook endpoint has this URL");
}

bool
sk_create_webhook(sk_operation_t *operation, const char *url, uint64_t event_mask,
                  sk_webhook_t *webhook)
{
    unsigned char key[SK_WEBHOOK_KEY_SIZE];
    const char *error = find_url_error(url);

    if (error != nullptr) {
        return sk_error_set(&operation->error, SK_ERROR_INVALID_INPUT, "url",
                            "the URL is invalid: %s", error);
    }
    if (RAND_bytes(key, sizeof(key)) != 1) {
        return sk_operation_fail(operation, SK_ERROR_UNAVAILABLE, "OpenSSL has no random bytes");
    }
    *webhook = (sk_webhook_t){.event_mask = event_mask, .secret = SECRET_PREFIX};
    memcpy(webhook->url, url, strlen(url) + 1);
    EVP_EncodeBlock((unsigned char *) webhook->secret + strlen(SECRET_PREFIX), key, sizeof(key));
    return insert_endpoint(operation, (sk_text_t){(const char *) key, sizeof(key)}, webhook);
}

static bool
read_endpoints(void *context, const PGresult *rows)
{
    sk_webhooks_t *webhooks = context;

    for (int row = 0; row < PQntuples(rows) && webhooks->count < SK_COUNT(webhooks->at); row++) {
        sk_webhook_t *webhook = &webhooks->at[webhooks->count++];
        sk_webhook_failure_t *failure = &webhook->failure;

        *webhook = (sk_webhook_t){
            .id = sk_db_get_number(rows, row, "id"),
            .event_mask = (uint64_t) sk_db_get_number(rows, row, "event_mask"),
            .created_at_ms = sk_db_get_number(rows, row, "created_at"),
            .lag_ms = sk_db_get_number(rows, row, "lag_ms"),
            .failing_count = sk_db_get_number(rows, row, "failing_count"),
            .stopped_count = sk_db_get_number(rows, row, "stopped_count"),
            .failure = {.after_seq = sk_db_get_number(rows, row, "event"),
                        .since_ms = sk_db_get_number(rows, row, "failing_since"),
                        .retry_at_ms = sk_db_get_number(rows, row, "retry_at")},
        };
        sk_db_copy_string(rows, row, "url", webhook->url, sizeof(webhook->url));
        sk_db_copy_string(rows, row, "sale_name", failure->sale, sizeof(failure->sale));
        sk_db_copy_string(rows, row, "last_error", failure->error, sizeof(failure->error));
    }
    return true;
}

static bool
select_endpoints(sk_operation_t *operation, int64_t first_id, int64_t last_id,
                 sk_webhooks_t *webhooks)
{
    webhooks->count = 0;
    return sk_operation_stream_query(operation, sk_sql_webhooks_select_endpoints,
                                     SK_VALUES(sk_bind_bigint(first_id), sk_bind_bigint(last_id)),
                                     read_endpoints, webhooks);
}

bool
sk_list_webhooks(sk_operation_t *operation, int64_t after_id, sk_webhooks_t *webhooks)
{
    return select_endpoints(operation, after_id + 1, INT32_MAX, webhooks);
}

bool
sk_find_webhook(sk_operation_t *operation, const char *id, sk_webhook_t *webhook)
{
    sk_webhooks_t webhooks = {};
    uint64_t number = 0;

    if (sk_text_parse_number(sk_text_from_string(id), INT32_MAX, &number) &&
        !select_endpoints(operation, (int64_t) number, (int64_t) number, &webhooks)) {
        return false;
    }
    *webhook = webhooks.at[0];
    return webhooks.count > 0 ||
           sk_operation_fail(operation, SK_ERROR_NOT_FOUND, "no webhook endpoint has the id \"%s\"",
                             sk_sanitize_string(id).text);
}

bool
sk_delete_webhook(sk_operation_t *operation, const char *id, sk_webhook_t *webhook)
{
    return sk_find_webhook(operation, id, webhook) &&
           (sk_db_write(&operation->connections->db, sk_sql_webhooks_delete_endpoint,
                        SK_VALUES(sk_bind_int(webhook->id)), nullptr) ||
            sk_operation_fail_unavailable(operation));
}

static bool
check_replay(const sk_webhook_replay_t *replay, sk_error_t *error)
{
    if (replay->sale != nullptr && replay->is_unmatched) {
        return sk_error_set(error, SK_ERROR_INVALID_INPUT, "unmatched",
                            "cannot be combined with a sale");
    }
    return replay->after_seq < 0 || replay->sale != nullptr || replay->is_unmatched ||
           sk_error_set(error, SK_ERROR_INVALID_INPUT, "after",
                        "requires a sale, because each sale numbers its own events");
}

bool
sk_replay_webhook(sk_operation_t *operation, const char *id, const sk_webhook_replay_t *replay,
                  sk_webhook_t *webhook)
{
    sk_db_t *db = &operation->connections->db;
    bool moves_cursor = replay->sale != nullptr || replay->is_unmatched;
    int64_t after_seq = replay->after_seq > 0 ? replay->after_seq : 0;
    uint32_t sale = 0;
    bool is_seq_valid = true;

    if (!check_replay(replay, &operation->error) || !sk_find_webhook(operation, id, webhook) ||
        (replay->sale != nullptr && !sk_find_sale(operation, replay->sale, &sale))) {
        return false;
    }
    sk_value_t endpoint = sk_bind_int(webhook->id);
    sk_db_begin(db, SK_DB_WRITE);
    if (!moves_cursor ||
        (sk_db_write(db, sk_sql_webhooks_move_cursor,
                     SK_VALUES(endpoint, sk_bind_int(sale), sk_bind_bigint(after_seq)),
                     &is_seq_valid) &&
         is_seq_valid)) {
        sk_db_execute(db, sk_sql_webhooks_clear_failures,
                      SK_VALUES(endpoint, sk_bind_null_if(!moves_cursor, sk_bind_int(sale))));
    }
    if (!sk_db_commit(db)) {
        return sk_operation_fail_unavailable(operation);
    }
    if (!is_seq_valid) {
        return sk_error_set(&operation->error, SK_ERROR_INVALID_INPUT, "after",
                            "%" PRId64 " is greater than the seq of the latest event", after_seq);
    }
    return sk_find_webhook(operation, id, webhook);
}

static void
write_event_types(sk_json_t *json, uint64_t event_mask)
{
    if (event_mask == 0) {
        sk_json_write_string(json, "events", nullptr);
        return;
    }
    sk_json_begin_array(json, "events");
    for (sk_event_e event = SK_EVENT_CREATED; event < SK_EVENT_COUNT; event++) {
        if ((event_mask >> event & 1) != 0) {
            sk_json_write_string(json, nullptr, sk_event_get_name(event));
        }
    }
    sk_json_end_array(json);
}

static void
write_failure(sk_json_t *json, const sk_webhook_failure_t *failure)
{
    sk_json_begin_object(json, "failure");
    sk_json_write_string(json, "sale", failure->sale[0] != '\0' ? failure->sale : nullptr);
    sk_json_write_number(json, "after", failure->after_seq);
    sk_json_write_string(json, "error", failure->error);
    sk_json_write_time(json, "since", failure->since_ms);
    sk_json_write_time(json, "retry_at", failure->retry_at_ms);
    sk_json_end_object(json);
}

void
sk_webhook_write_json(sk_json_t *json, const sk_webhook_t *webhook)
{
    sk_json_begin_object(json, nullptr);
    sk_json_write_number(json, "id", webhook->id);
    sk_json_write_string(json, "url", webhook->url);
    write_event_types(json, webhook->event_mask);
    sk_json_write_time(json, "created_at", webhook->created_at_ms);
    if (webhook->secret[0] != '\0') {
        sk_json_write_string(json, "secret", webhook->secret);
    }
    sk_json_write_number(json, "lag_ms", webhook->lag_ms);
    sk_json_write_number(json, "failing_sales", webhook->failing_count);
    sk_json_write_number(json, "stopped_sales", webhook->stopped_count);
    if (webhook->failing_count > 0) {
        write_failure(json, &webhook->failure);
    } else {
        sk_json_write_string(json, "failure", nullptr);
    }
    sk_json_end_object(json);
}
