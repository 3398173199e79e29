/*
 * The wrapper around libpq: timeouts, reconnection, and binary parameters and results. It keeps no
 * session state, so it works through PgBouncer in transaction mode. A connection belongs to one
 * thread. The caller frees each result with PQclear.
 *
 * Inside a transaction the first failure is sticky: later statements do nothing, and sk_db_commit
 * reports it. The functions that only write are therefore not [[nodiscard]].
 */
#ifndef SK_WORKER_RUNTIME_DB_H
#define SK_WORKER_RUNTIME_DB_H

#include <libpq-fe.h>

#include "worker/runtime/db_values.h"

typedef struct {
    const char *url;
    PGconn *connection;
    int64_t timeout_ms; /* per statement */
    /* If set, called at least every 250 ms during a wait. Returning false cancels the wait. */
    bool (*on_wait)(void *context);
    void *context;

    /* The session that last timed out, until it is known to have ended. Times are monotonic. */
    int abandoned_pid;
    int64_t abandoned_at_ms;
    int64_t reconnect_at_ms;

    bool in_transaction;
    bool failed;      /* sticky inside a transaction */
    char sqlstate[6]; /* of the failure; empty if the server gave none */
} sk_db_t;

/* Validates `url`, which must outlive `db`. Connects on first use, and again after a failure. */
[[nodiscard]] bool sk_db_open(sk_db_t *db, const char *url);
void sk_db_close(sk_db_t *db);

/* Fails if commits are waiting for a synchronous standby, where a write would only add a session.
 */
[[nodiscard]] bool sk_db_check_standby(sk_db_t *db);

/* Executes one statement. Null on failure, which PQntuples reads as zero rows. */
[[nodiscard]] PGresult *sk_db_query(sk_db_t *db, const char *sql, sk_values_t parameters);

/* Executes one statement and discards its result. */
bool sk_db_execute(sk_db_t *db, const char *sql, sk_values_t parameters);

/* Executes a query for one scalar. `number` is zero if there is no row. */
[[nodiscard]] bool sk_db_query_number(sk_db_t *db, const char *sql, sk_values_t parameters,
                                      int64_t *number);

/* Binds each column of `rows` as an array parameter. Returns null, without error, for zero rows. */
[[nodiscard]] PGresult *sk_db_query_rows(sk_db_t *db, const char *sql, sk_rows_t *rows);

/* Like sk_db_query_rows, but discards the result and frees `rows`. */
bool sk_db_write_rows(sk_db_t *db, const char *sql, sk_rows_t *rows);

/* Executes several statements without parameters. */
bool sk_db_execute_script(sk_db_t *db, const char *sql);

/* Runs a binary COPY FROM STDIN with rows made by sk_copy_add. */
bool sk_db_copy(sk_db_t *db, const char *sql, const sk_buf_t *rows);

typedef enum {
    SK_DB_WRITE,   /* the server aborts it after 5 idle seconds, to release its locks */
    SK_DB_SNAPSHOT /* read-only, and every statement sees the same data */
} sk_transaction_e;

/* Every sk_db_begin, even one that failed, is followed by sk_db_commit or sk_db_rollback. */
bool sk_db_begin(sk_db_t *db, sk_transaction_e kind);

/* False if any statement failed; sk_get_error() is then the first failure. */
[[nodiscard]] bool sk_db_commit(sk_db_t *db);
void sk_db_rollback(sk_db_t *db);

/*
 * Executes a write in the current transaction, or else in an SK_DB_WRITE transaction of its own.
 * `matched`, unless null, is set to whether the statement returned a row.
 */
[[nodiscard]] bool sk_db_write(sk_db_t *db, const char *sql, sk_values_t parameters, bool *matched);

/* Marks the transaction as failed with `cause`, unless it has already failed. Returns false. */
bool sk_db_abort(sk_db_t *db, const char *cause);

/* Receives one page of rows. To stop the stream, return sk_fail(...). */
typedef bool sk_db_page_f(void *context, const PGresult *page);

/* Reads a result of any size through a cursor, in bounded memory. Requires a transaction. */
[[nodiscard]] bool sk_db_stream(sk_db_t *db, const char *sql, sk_values_t parameters,
                                sk_db_page_f *on_page, void *context);

#endif
