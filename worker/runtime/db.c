/*
 * Statements and transactions over a non-blocking libpq connection, so that every wait has a
 * timeout.
 */
#include "worker/runtime/db.h"

#include <assert.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>

#include "generated/sql.h"
#include "clients/net/clock.h"
#include "worker/runtime/log.h"

constexpr int DEFAULT_TIMEOUT_MS = 10000;
constexpr int POLL_INTERVAL_MS = 250;
constexpr int PAGE_ROWS = 2048;
constexpr int FORMAT_BINARY = 1;
constexpr int STANDBY_CHECK_INTERVAL_MS = 1000;

#define STANDBY_ABSENT "commits are waiting for a standby that synchronous_standby_names requires"

/* Held while a thread has both an abandoned session and a new one, to allow only one extra. */
static pthread_mutex_t replacement_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    int count;
    Oid types[SK_VALUES_MAX];
    const char *values[SK_VALUES_MAX];
    int lengths[SK_VALUES_MAX];
} parameters_t;

/* libpq would parse the rest of such a password as a host or port, and quote it in errors. */
static bool
has_unescaped_at_sign(const char *url)
{
    const char *scheme_end = strstr(url, "://");

    if (scheme_end == nullptr) {
        return false;
    }
    const char *userinfo_end = strpbrk(scheme_end + strlen("://"), "@/");
    return userinfo_end != nullptr && strchr(userinfo_end + 1, '@') != nullptr;
}

bool
sk_db_open(sk_db_t *db, const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, nullptr);

    *db = (sk_db_t){.url = url, .timeout_ms = DEFAULT_TIMEOUT_MS};
    if (options == nullptr) {
        /* libpq's own message may quote the password. */
        return sk_fail("the database URL is not of the form "
                       "postgresql://[user[:password]@]host[:port][,host...]/database%s",
                       strchr(url, '%') != nullptr ? "; in a password, write % as %25" : "");
    }
    PQconninfoFree(options);
    return !has_unescaped_at_sign(url) ||
           sk_fail("the database URL has a stray @: in a user name, password or option, "
                   "write @ as %%40 and / as %%2F");
}

void
sk_db_close(sk_db_t *db)
{
    PQfinish(db->connection);
    db->connection = nullptr;
}

static bool
fail_statement(sk_db_t *db, const char *cause, const char *advice)
{
    db->failed = true;
    return sk_fail("PostgreSQL: %.*s%s", (int) strcspn(cause, "\n"), cause, advice);
}

static bool
fail_and_disconnect(sk_db_t *db, const char *cause)
{
    fail_statement(db, cause, "");
    sk_db_close(db);
    return false;
}

static bool
should_keep_waiting(sk_db_t *db)
{
    return db->on_wait == nullptr || db->on_wait(db->context);
}

static void
ignore_notice(void *, const char *)
{
}

static bool
connect_to_primary(sk_db_t *db)
{
    /* The URL comes last, so that its options override these defaults. */
    static const char *const keywords[] = {"target_session_attrs",
                                           "connect_timeout",
                                           "tcp_user_timeout",
                                           "keepalives_idle",
                                           "keepalives_interval",
                                           "fallback_application_name",
                                           "client_encoding",
                                           "dbname",
                                           nullptr};
    const char *values[] = {"read-write", "2",    "10000", "5",    "2",
                            "seckill",    "UTF8", db->url, nullptr};

    db->connection = PQconnectdbParams(keywords, values, true);
    if (PQstatus(db->connection) != CONNECTION_OK || PQsetnonblocking(db->connection, true) != 0) {
        return fail_and_disconnect(db, PQerrorMessage(db->connection));
    }
    PQsetNoticeProcessor(db->connection, ignore_notice, nullptr);
    return true;
}

/* Flushes the output buffer, and reads until PQgetResult will not block. */
static bool
await_result(sk_db_t *db, int64_t deadline_ms)
{
    for (;;) {
        int unsent = PQflush(db->connection);
        if (unsent == 0 && !PQisBusy(db->connection)) {
            return true;
        }
        struct pollfd socket = {PQsocket(db->connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        int ready = unsent < 0 ? -1 : poll(&socket, 1, POLL_INTERVAL_MS);
        if (unsent < 0 || !PQconsumeInput(db->connection)) {
            return fail_and_disconnect(db, PQerrorMessage(db->connection));
        }
        if (ready <= 0 && sk_get_monotonic_ms() >= deadline_ms) {
            char cause[256];
            snprintf(cause, sizeof(cause), "no response from %s:%s within %" PRId64 " ms",
                     PQhost(db->connection), PQport(db->connection), db->timeout_ms);
            if (db->abandoned_pid == 0) {
                db->abandoned_pid = PQbackendPID(db->connection);
                db->abandoned_at_ms = sk_get_monotonic_ms();
            }
            return fail_and_disconnect(db, cause);
        }
        if (!should_keep_waiting(db)) {
            return fail_and_disconnect(db, "the wait for a response was cancelled");
        }
    }
}

static bool
has_sqlstate(const sk_db_t *db, const char *sqlstate)
{
    return strcmp(db->sqlstate, sqlstate) == 0;
}

static void
record_error(sk_db_t *db, const PGresult *result)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *cause = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

    snprintf(db->sqlstate, sizeof(db->sqlstate), "%s", sqlstate == nullptr ? "" : sqlstate);
    bool schema_is_old = has_sqlstate(db, "42P01") || has_sqlstate(db, "42703");
    fail_statement(db, cause == nullptr ? PQresultErrorMessage(result) : cause,
                   schema_is_old ? "; run `seckill migrate`" : "");

    /* 25006: the server has become a standby, and another host may be the primary. */
    if (has_sqlstate(db, "25006") || PQstatus(db->connection) != CONNECTION_OK) {
        sk_db_close(db);
    }
}

/*
 * Returns the last result of the command just sent, or its PGRES_COPY_IN result. Null on failure.
 */
static PGresult *
collect_result(sk_db_t *db, bool sent)
{
    int64_t deadline_ms = sk_get_monotonic_ms() + db->timeout_ms;
    PGresult *last = nullptr;

    if (!sent) {
        fail_and_disconnect(db, PQerrorMessage(db->connection));
    }
    while (db->connection != nullptr && PQresultStatus(last) != PGRES_COPY_IN &&
           await_result(db, deadline_ms)) {
        PGresult *result = PQgetResult(db->connection);
        if (result == nullptr) {
            break;
        }
        PQclear(last);
        last = result;
        if (PQresultStatus(result) == PGRES_FATAL_ERROR && !db->failed) {
            record_error(db, result);
        }
    }
    if (db->failed) {
        PQclear(last);
        return nullptr;
    }
    return last;
}

static bool
discard_result(PGresult *result)
{
    bool succeeded = result != nullptr;
    PQclear(result);
    return succeeded;
}

/* Connects, and keeps the connection only once the abandoned session has ended. */
static bool
replace_abandoned_session(sk_db_t *db)
{
    char pid[16];
    char elapsed_ms[32];

    if (!connect_to_primary(db)) {
        return false;
    }
    snprintf(pid, sizeof(pid), "%d", db->abandoned_pid);
    snprintf(elapsed_ms, sizeof(elapsed_ms), "%" PRId64,
             sk_get_monotonic_ms() - db->abandoned_at_ms);
    PGresult *session = collect_result(
        db, PQsendQueryParams(db->connection, sk_sql_sessions_end_abandoned, 2, nullptr,
                              (const char *[]){pid, elapsed_ms}, nullptr, nullptr, FORMAT_BINARY));
    bool is_waiting = PQntuples(session) > 0 && sk_db_get_number(session, 0, 0) != 0;

    if (is_waiting) {
        db->reconnect_at_ms = sk_get_monotonic_ms() + STANDBY_CHECK_INTERVAL_MS;
        fail_and_disconnect(db, STANDBY_ABSENT);
    } else if (db->connection != nullptr) {
        db->abandoned_pid = 0;
    }
    return discard_result(session) && !is_waiting;
}

/*
 * A session that is waiting for a lock or a standby does not notice that its client has gone, so
 * simply reconnecting after each timeout would use up max_connections.
 */
static bool
reconnect(sk_db_t *db)
{
    if (db->abandoned_pid == 0) {
        return connect_to_primary(db);
    }
    if (sk_get_monotonic_ms() < db->reconnect_at_ms) {
        return fail_statement(db, STANDBY_ABSENT, "");
    }
    if (pthread_mutex_trylock(&replacement_lock) != 0) {
        return fail_statement(db, "waiting to replace a session that timed out", "");
    }
    bool is_replaced = replace_abandoned_session(db);
    pthread_mutex_unlock(&replacement_lock);
    return is_replaced;
}

static bool
start_statement(sk_db_t *db)
{
    if (db->in_transaction) {
        return !db->failed;
    }
    db->failed = false;
    db->sqlstate[0] = '\0';
    return db->connection != nullptr || reconnect(db);
}

static PGresult *
execute_statement(sk_db_t *db, const char *sql, const parameters_t *parameters, bool out_of_memory)
{
    int formats[SK_VALUES_MAX];

    if (!start_statement(db) || (out_of_memory && !fail_statement(db, "out of memory", ""))) {
        return nullptr;
    }
    for (int i = 0; i < parameters->count; i++) {
        formats[i] = FORMAT_BINARY;
    }
    return collect_result(db, PQsendQueryParams(db->connection, sql, parameters->count,
                                                parameters->types, parameters->values,
                                                parameters->lengths, formats, FORMAT_BINARY));
}

PGresult *
sk_db_query(sk_db_t *db, const char *sql, sk_values_t parameters)
{
    parameters_t bound = {.count = (int) parameters.count};
    size_t offsets[SK_VALUES_MAX];
    char storage[256];
    sk_buf_t encoded = SK_BUF_ON(storage);

    assert(parameters.count <= SK_VALUES_MAX);
    for (size_t i = 0; i < parameters.count; i++) {
        offsets[i] = encoded.len + sizeof(int32_t);
        sk_value_encode(&parameters.at[i], &encoded);
        bound.lengths[i] = (int) (encoded.len - offsets[i]);
    }
    for (size_t i = 0; i < parameters.count && !encoded.failed; i++) {
        bound.types[i] = parameters.at[i].type;
        bound.values[i] = parameters.at[i].is_null ? nullptr : encoded.data + offsets[i];
    }
    PGresult *result = execute_statement(db, sql, &bound, encoded.failed);
    sk_buf_free(&encoded);
    return result;
}

bool
sk_db_execute(sk_db_t *db, const char *sql, sk_values_t parameters)
{
    return discard_result(sk_db_query(db, sql, parameters));
}

bool
sk_db_query_number(sk_db_t *db, const char *sql, sk_values_t parameters, int64_t *number)
{
    PGresult *result = sk_db_query(db, sql, parameters);

    *number = PQntuples(result) > 0 ? sk_db_get_number(result, 0, 0) : 0;
    return discard_result(result);
}

bool
sk_db_check_standby(sk_db_t *db)
{
    int64_t waiting_count = 0;

    return sk_db_query_number(db, sk_sql_sessions_count_standby_waits, SK_NO_VALUES,
                              &waiting_count) &&
           (waiting_count == 0 || fail_statement(db, STANDBY_ABSENT, ""));
}

PGresult *
sk_db_query_rows(sk_db_t *db, const char *sql, sk_rows_t *rows)
{
    parameters_t bound = {.count = (int) rows->column_count};
    bool out_of_memory = false;

    if (rows->count == 0) {
        return nullptr;
    }
    for (size_t i = 0; i < rows->column_count; i++) {
        sk_text_t array = sk_rows_finish_column(rows, i, &bound.types[i]);
        bound.values[i] = array.data;
        bound.lengths[i] = (int) array.len;
        out_of_memory |= array.data == nullptr;
    }
    return execute_statement(db, sql, &bound, out_of_memory);
}

bool
sk_db_write_rows(sk_db_t *db, const char *sql, sk_rows_t *rows)
{
    bool written = rows->count == 0 || discard_result(sk_db_query_rows(db, sql, rows));

    sk_rows_free(rows);
    return written;
}

bool
sk_db_execute_script(sk_db_t *db, const char *sql)
{
    return start_statement(db) &&
           discard_result(collect_result(db, PQsendQuery(db->connection, sql)));
}

bool
sk_db_copy(sk_db_t *db, const char *sql, const sk_buf_t *rows)
{
    /* The signature, then no flags and no extension. */
    static const char header[19] = "PGCOPY\n\377\r\n";
    static const int16_t trailer = -1;

    if (!discard_result(execute_statement(db, sql, &(parameters_t){}, rows->failed))) {
        return false;
    }
    bool sent = PQputCopyData(db->connection, header, sizeof(header)) > 0 &&
                PQputCopyData(db->connection, rows->data, (int) rows->len) > 0 &&
                PQputCopyData(db->connection, (const char *) &trailer, sizeof(trailer)) > 0 &&
                PQputCopyEnd(db->connection, nullptr) > 0;
    return discard_result(collect_result(db, sent));
}

bool
sk_db_begin(sk_db_t *db, sk_transaction_e kind)
{
    assert(!db->in_transaction);
    bool begun = sk_db_execute_script(db, kind == SK_DB_WRITE ? sk_sql_transactions_begin_write
                                                              : sk_sql_transactions_begin_snapshot);

    db->in_transaction = true;
    return begun;
}

bool
sk_db_commit(sk_db_t *db)
{
    if (!sk_db_execute_script(db, "COMMIT")) {
        sk_db_rollback(db);
        return false;
    }
    db->in_transaction = false;
    return true;
}

/* Preserves the error and SQLSTATE of the first failure. */
void
sk_db_rollback(sk_db_t *db)
{
    sk_db_t saved = *db;
    char cause[512];

    snprintf(cause, sizeof(cause), "%s", sk_get_error());
    db->in_transaction = false;
    if (db->connection != nullptr && !sk_db_execute_script(db, "ROLLBACK")) {
        sk_db_close(db);
        sk_fail("%s", cause);
    }
    db->failed = saved.failed;
    memcpy(db->sqlstate, saved.sqlstate, sizeof(db->sqlstate));
}

bool
sk_db_write(sk_db_t *db, const char *sql, sk_values_t parameters, bool *matched)
{
    bool owns_transaction = !db->in_transaction;

    if (owns_transaction) {
        sk_db_begin(db, SK_DB_WRITE);
    }
    PGresult *result = sk_db_query(db, sql, parameters);
    if (matched != nullptr) {
        *matched = PQntuples(result) > 0;
    }
    PQclear(result);
    return owns_transaction ? sk_db_commit(db) : !db->failed;
}

bool
sk_db_abort(sk_db_t *db, const char *cause)
{
    if (!db->failed) {
        sk_fail("%s", cause);
    }
    db->failed = true;
    return false;
}

bool
sk_db_stream(sk_db_t *db, const char *sql, sk_values_t parameters, sk_db_page_f *on_page,
             void *context)
{
    sk_buf_t declaration = {};
    char fetch[32];

    assert(db->in_transaction);
    snprintf(fetch, sizeof(fetch), "FETCH %d FROM pages", PAGE_ROWS);
    sk_buf_printf(&declaration, "DECLARE pages NO SCROLL CURSOR FOR %s", sql);
    bool has_more = declaration.failed ? fail_statement(db, "out of memory", "")
                                       : sk_db_execute(db, declaration.data, parameters);
    sk_buf_free(&declaration);

    while (has_more) {
        PGresult *page = sk_db_query(db, fetch, SK_NO_VALUES);
        has_more = PQntuples(page) == PAGE_ROWS;
        if (PQntuples(page) > 0 && !on_page(context, page)) {
            db->failed = true;
        }
        PQclear(page);
    }
    return sk_db_execute_script(db, "CLOSE pages");
}
