/* A non-blocking connection to one Redis server or Sentinel: login, validation and pipelining. */
#include "clients/redis/connection.h"

#include <assert.h>
#include <stdlib.h>

#include "core/protocol/redis_text.h"
#include "core/base/text.h"

constexpr int VALIDATION_TTL_MS = 1000;
constexpr int VALIDATION_TTL_ON_MISMATCH_MS = 50;
constexpr int LOOKUP_POLL_MS = 2;
constexpr int READ_SIZE = 16384; /* a full TLS record, so OpenSSL buffers no unread bytes */
constexpr int RETAINED_OUTPUT_MAX = 1 << 20;

sk_redis_connection_t *
sk_redis_connection_create(sk_redis_shared_t *shared, const sk_host_t *host, bool is_sentinel)
{
    sk_redis_connection_t *connection = calloc(1, sizeof(*connection));
    const sk_url_t *url = &shared->address->url;

    if (connection == nullptr) {
        return nullptr;
    }
    connection->shared = shared;
    connection->is_sentinel = is_sentinel;
    connection->stream = (sk_stream_t){.host = *host, .tls = shared->address->tls};

    const char *user = is_sentinel ? "" : url->user;
    const char *password = is_sentinel ? url->sentinel_password : url->password;
    if (user[0] != '\0' || password[0] != '\0') {
        sk_pipeline_add_command(&connection->handshake, "AUTH");
        sk_pipeline_append_string(&connection->handshake, user[0] != '\0' ? user : "default");
        sk_pipeline_append_string(&connection->handshake, password);
    }
    uint64_t database = 0;
    if (url->kind == SK_URL_REDIS &&
        sk_text_parse_number(sk_text_from_string(url->path), INT32_MAX, &database) &&
        database != 0) {
        sk_pipeline_add_command(&connection->handshake, "SELECT");
        sk_pipeline_append_number(&connection->handshake, (int64_t) database);
    }
    sk_pipeline_add_command(&connection->validation, "INFO");
    return connection;
}

void
sk_redis_connection_free(sk_redis_connection_t *connection)
{
    sk_stream_free(&connection->stream);
    if (connection->reader != nullptr) {
        redisReaderFree(connection->reader);
    }
    sk_buf_free(&connection->output);
    sk_pipeline_queue_free(&connection->waiting);
    sk_pipeline_queue_free(&connection->sent);
    sk_pipeline_free(&connection->handshake);
    sk_pipeline_free(&connection->validation);
    sk_pipeline_free(&connection->query);
    free(connection);
}

static const char *
get_server_kind(const sk_redis_connection_t *connection)
{
    return connection->is_sentinel ? "Sentinel" : "Redis";
}

static void
report_error(sk_redis_connection_t *connection, const char *cause)
{
    sk_net_format_error(connection->shared->error, get_server_kind(connection),
                        &connection->stream.host, "%s", cause);
}

static void
report_error_reply(sk_redis_connection_t *connection, sk_text_t error)
{
    static const char *const hints[][2] = {
        {"NOAUTH", "give the URL a password, password_file or sentinel_password_file"},
        {"WRONGPASS", "check the user and password in the URL"},
        {"NOPERM", "give the user the ACL rules in docs/deployment.md"},
        {"OOM", "raise maxmemory"},
        {"MOVED", "a cluster needs a redis+cluster:// URL"},
        {"ASK", "the slot is being moved; if this lasts, run redis-cli --cluster fix"},
        {"TRYAGAIN", "the slot is being moved; if this lasts, run redis-cli --cluster fix"},
    };
    char storage[SK_ERROR_SIZE];
    sk_buf_t cause = SK_BUF_ON(storage);

    /* An unknown command is quoted with its arguments, which may be a password. */
    const char *arguments = memmem(error.data, error.len, ", with args", strlen(", with args"));
    size_t len = arguments != nullptr ? (size_t) (arguments - error.data) : error.len;
    sk_buf_printf(&cause, "%.*s", (int) (len < 200 ? len : 200), error.data);
    sk_text_t code = sk_text_split(&error, ' ');
    for (size_t i = 0; i < SK_COUNT(hints); i++) {
        if (sk_text_equals_string(code, hints[i][0])) {
            sk_buf_printf(&cause, " (%s)", hints[i][1]);
        }
    }
    report_error(connection, cause.data);
}

/*
 * Closes the socket after a reported error. Sent pipelines stay SK_PIPELINE_UNKNOWN, and waiting
 * ones are rerouted. A healthy connection that did not time out may reconnect without backoff.
 */
static void
close_connection(sk_redis_connection_t *connection, bool timed_out)
{
    sk_redis_shared_t *shared = connection->shared;

    memcpy(connection->error, shared->error, sizeof(connection->error));
    connection->has_timed_out = timed_out;
    if (timed_out || !connection->is_healthy) {
        sk_net_back_off(&connection->backoff);
    }
    shared->is_topology_stale |= !connection->is_sentinel;
    for (sk_pipeline_t *pipeline;
         (pipeline = sk_pipeline_queue_pop(&connection->waiting)) != nullptr;) {
        /* Without memory the pipeline stays unsent, and the caller sees the reported error. */
        (void) sk_pipeline_queue_push(&shared->unrouted, pipeline);
    }
    sk_pipeline_queue_clear(&connection->sent);
    sk_stream_close(&connection->stream);
    if (connection->reader != nullptr) {
        redisReaderFree(connection->reader);
    }
    sk_buf_free(&connection->output);
    connection->reader = nullptr;
    connection->id = connection->output_offset = connection->in_flight_count = 0;
    connection->is_query_pending = connection->is_healthy = false;
    connection->validated_ms = connection->validation_sent_ms = 0;
}

static bool
fail_connection(sk_redis_connection_t *connection, const char *cause)
{
    report_error(connection, cause);
    close_connection(connection, false);
    return false;
}

/* Commands can be queued before the connection is made. */
static bool
enqueue_pipeline(sk_redis_connection_t *connection, sk_pipeline_t *pipeline, int64_t now_ms)
{
    if (sk_pipeline_queue_peek(&connection->sent) == nullptr) {
        connection->progress_ms = now_ms;
    }
    if (pipeline->command_count == 0) {
        pipeline->status = SK_PIPELINE_SUCCEEDED;
        return true;
    }
    sk_buf_add(&connection->output, pipeline->commands.data, pipeline->commands.len);
    if (connection->output.failed || !sk_pipeline_queue_push(&connection->sent, pipeline)) {
        return fail_connection(connection, "out of memory");
    }
    pipeline->status = SK_PIPELINE_UNKNOWN;
    return true;
}

static bool
enqueue_internal(sk_redis_connection_t *connection, sk_pipeline_t *pipeline, int64_t now_ms)
{
    if (connection->id == 0) {
        connection->id = ++connection->shared->last_connection_id;
        connection->connect_started_ms = now_ms;
        connection->reader = redisReaderCreate();
        if (connection->reader == nullptr || !sk_pipeline_prepare(&connection->handshake)) {
            return fail_connection(connection, "out of memory");
        }
        if (!enqueue_pipeline(connection, &connection->handshake, now_ms)) {
            return false;
        }
    }
    return sk_pipeline_prepare(pipeline) ? enqueue_pipeline(connection, pipeline, now_ms)
                                         : fail_connection(connection, "out of memory");
}

void
sk_redis_connection_submit(sk_redis_connection_t *connection, sk_pipeline_t *pipeline,
                           int64_t now_ms)
{
    if (sk_redis_connection_is_backing_off(connection, now_ms)) {
        memcpy(connection->shared->error, connection->error, sizeof(connection->error));
        return;
    }
    /* Read before sending, to detect that the server has closed an idle connection. */
    connection->readable = true;
    if (!sk_pipeline_queue_push(&connection->waiting, pipeline)) {
        report_error(connection, "out of memory");
    }
}

void
sk_redis_connection_send_query(sk_redis_connection_t *connection, int64_t now_ms)
{
    connection->query_sent_ms = now_ms;
    connection->is_query_pending = true;
    enqueue_internal(connection, &connection->query, now_ms);
}

static void
mark_healthy(sk_redis_connection_t *connection)
{
    connection->is_healthy = true;
    connection->has_timed_out = false;
    connection->backoff = (sk_backoff_t){};
}

static bool
finish_validation(sk_redis_connection_t *connection, int64_t now_ms)
{
    char error_buffer[SK_PARSE_ERROR_SIZE];
    const char *error = sk_redis_validate_info(sk_reply_get_text(connection->validation.replies[0]),
                                               &connection->instance, error_buffer);

    if (error != nullptr) {
        return fail_connection(connection, error);
    }
    /* A reply that stayed unread since an earlier call is too old to validate the server. */
    connection->validated_ms =
        now_ms - connection->validation_sent_ms < VALIDATION_TTL_MS ? now_ms : 0;
    connection->validation_sent_ms = 0;
    mark_healthy(connection);
    return true;
}

static bool
finish_pipeline(sk_redis_connection_t *connection, sk_pipeline_t *pipeline, int64_t now_ms)
{
    sk_text_t error = sk_pipeline_get_error(pipeline);
    bool is_internal = pipeline == &connection->handshake || pipeline == &connection->validation ||
                       pipeline == &connection->query;

    pipeline->status = error.data == nullptr ? SK_PIPELINE_SUCCEEDED : SK_PIPELINE_REJECTED;
    assert(is_internal || connection->in_flight_count > 0);
    connection->in_flight_count -= !is_internal;
    if (error.data != nullptr) {
        report_error_reply(connection, error);
        if (is_internal) {
            connection->is_healthy = false;
            close_connection(connection, false);
            return false;
        }
        if (memmem(error.data, error.len, "READONLY", strlen("READONLY")) != nullptr) {
            connection->validated_ms = 0;
            connection->shared->is_topology_stale = true;
        }
        /* Without memory a redirect is not followed, and the pipeline stays rejected. */
        (void) sk_pipeline_queue_push(&connection->shared->rejected, pipeline);
    }
    if (pipeline == &connection->query) {
        connection->is_query_pending = false;
        mark_healthy(connection);
    }
    return pipeline != &connection->validation || finish_validation(connection, now_ms);
}

static bool
deliver_replies(sk_redis_connection_t *connection, int64_t now_ms)
{
    for (;;) {
        void *reply = nullptr;
        if (redisReaderGetReply(connection->reader, &reply) != REDIS_OK) {
            return fail_connection(connection,
                                   "the reply is not in Redis's protocol: check the port");
        }
        if (reply == nullptr) {
            return true;
        }
        sk_pipeline_t *pipeline = sk_pipeline_queue_peek(&connection->sent);
        if (pipeline == nullptr) {
            freeReplyObject(reply);
            return fail_connection(connection, "received a reply with no command pending");
        }
        assert(pipeline->reply_count < pipeline->reply_capacity);
        pipeline->replies[pipeline->reply_count++] = reply;
        if (pipeline->reply_count == pipeline->command_count &&
            !finish_pipeline(connection, sk_pipeline_queue_pop(&connection->sent), now_ms)) {
            return false;
        }
    }
}

static bool
receive_replies(sk_redis_connection_t *connection, int64_t now_ms)
{
    char bytes[READ_SIZE];
    ssize_t len;

    connection->readable = false;
    do {
        len = sk_stream_read(&connection->stream, bytes, sizeof(bytes));
        if (len <= 0) {
            return len == 0 || fail_connection(connection, connection->stream.error);
        }
        connection->progress_ms = now_ms;
        redisReaderFeed(connection->reader, bytes,
                        (size_t) len); /* redisReaderGetReply reports a failure */
        if (!deliver_replies(connection, now_ms)) {
            return false;
        }
    } while (len == sizeof(bytes));
    return true;
}

static bool
flush_output(sk_redis_connection_t *connection)
{
    while (connection->output_offset < connection->output.len) {
        ssize_t len = sk_stream_write(&connection->stream,
                                      connection->output.data + connection->output_offset,
                                      connection->output.len - connection->output_offset);
        if (len <= 0) {
            return len == 0 || fail_connection(connection, connection->stream.error);
        }
        connection->output_offset += (size_t) len;
    }
    connection->output_offset = connection->output.len = 0;
    if (connection->output.capacity > RETAINED_OUTPUT_MAX) {
        sk_buf_free(&connection->output);
    }
    return true;
}

/* Sends each waiting pipeline whose requirements are met, after INFO if validation has expired. */
static bool
dispatch_waiting(sk_redis_connection_t *connection, int64_t now_ms)
{
    sk_pipeline_t *pipeline;

    while (connection->validation_sent_ms == 0 &&
           (pipeline = sk_pipeline_queue_peek(&connection->waiting)) != nullptr) {
        bool mismatch =
            pipeline->required_instance != 0 && pipeline->required_instance != connection->instance;
        int64_t ttl_ms = mismatch ? VALIDATION_TTL_ON_MISMATCH_MS : VALIDATION_TTL_MS;
        if (connection->validated_ms == 0 || now_ms - connection->validated_ms > ttl_ms) {
            connection->validation_sent_ms = now_ms;
            return enqueue_internal(connection, &connection->validation, now_ms);
        }
        sk_pipeline_queue_pop(&connection->waiting);
        pipeline->connection = connection->id;
        pipeline->instance = connection->instance;
        if (mismatch) {
            report_error(connection, "the server is not the instance that the sale was built on: "
                                     "the sale must be rebuilt");
        } else if (pipeline->required_connection != 0 &&
                   pipeline->required_connection != connection->id) {
            report_error(connection, "the connection changed in the middle of a transaction");
        } else if (enqueue_pipeline(connection, pipeline, now_ms)) {
            connection->in_flight_count += pipeline->command_count > 0;
        } else {
            return false;
        }
    }
    return true;
}

static bool
perform_io(sk_redis_connection_t *connection, int64_t now_ms)
{
    sk_stream_t *stream = &connection->stream;
    bool expects_internal_reply =
        connection->in_flight_count == 0 && sk_pipeline_queue_peek(&connection->sent) != nullptr;

    if (stream->state == SK_STREAM_OPEN && (connection->readable || expects_internal_reply) &&
        !receive_replies(connection, now_ms)) {
        return false;
    }
    if (!dispatch_waiting(connection, now_ms) || connection->id == 0) {
        return false;
    }
    if (stream->state != SK_STREAM_OPEN) {
        sk_stream_state_e previous_state = stream->state;
        if (!sk_stream_connect(stream)) {
            return fail_connection(connection, stream->error);
        }
        connection->progress_ms =
            stream->state != previous_state ? now_ms : connection->progress_ms;
    }
    return stream->state != SK_STREAM_OPEN || flush_output(connection);
}

/* Applies the timeouts of internal pipelines. The caller's have the deadline of their call. */
static bool
enforce_timeouts(sk_redis_connection_t *connection, int64_t now_ms, int64_t *wake_ms)
{
    static const char *const awaited_events[] = {
        [SK_STREAM_CLOSED] = "connection",
        [SK_STREAM_RESOLVING] = "DNS response",
        [SK_STREAM_CONNECTING] = "connection",
        [SK_STREAM_HANDSHAKING] = "TLS handshake",
        [SK_STREAM_OPEN] = "reply",
    };
    int64_t deadline_ms = connection->progress_ms + SK_CONNECT_STEP_TIMEOUT_MS;

    if (now_ms >= deadline_ms) {
        sk_net_format_error(connection->shared->error, get_server_kind(connection),
                            &connection->stream.host, "no %s within %d ms",
                            awaited_events[connection->stream.state], SK_CONNECT_STEP_TIMEOUT_MS);
        close_connection(connection, true);
        return false;
    }
    if (connection->has_timed_out && sk_redis_connection_has_pending(connection)) {
        deadline_ms = connection->connect_started_ms + SK_REDIS_SOFT_TIMEOUT_MS;
        if (now_ms >= deadline_ms) {
            memcpy(connection->shared->error, connection->error, sizeof(connection->error));
            sk_pipeline_queue_clear(&connection->waiting);
        }
    }
    if (connection->stream.state == SK_STREAM_RESOLVING) {
        deadline_ms = now_ms + LOOKUP_POLL_MS;
    }
    *wake_ms = deadline_ms < *wake_ms ? deadline_ms : *wake_ms;
    return true;
}

void
sk_redis_connection_advance(sk_redis_connection_t *connection, int64_t now_ms, struct pollfd *event,
                            int64_t *wake_ms)
{
    *event = (struct pollfd){.fd = -1};
    if (sk_pipeline_queue_peek(&connection->sent) == nullptr &&
        !sk_redis_connection_has_pending(connection)) {
        return;
    }
    if (!perform_io(connection, now_ms) || sk_pipeline_queue_peek(&connection->sent) == nullptr ||
        (connection->in_flight_count == 0 && !enforce_timeouts(connection, now_ms, wake_ms))) {
        return;
    }
    if (connection->stream.state >= SK_STREAM_CONNECTING) {
        bool has_output = connection->stream.state == SK_STREAM_OPEN && connection->output.len > 0;
        event->fd = connection->stream.fd;
        event->events =
            (short) (POLLIN | (has_output || connection->stream.needs_write ? POLLOUT : 0));
    }
}

void
sk_redis_connection_abandon(sk_redis_connection_t *connection, const char *reason)
{
    if (!sk_redis_connection_has_pending(connection)) {
        return;
    }
    report_error(connection, reason);
    sk_pipeline_queue_clear(&connection->waiting);
    if (connection->in_flight_count > 0) {
        close_connection(connection, true);
    }
}
