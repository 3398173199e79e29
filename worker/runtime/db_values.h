/*
 * Parameters and results in PostgreSQL's binary format. A value borrows its text; an sk_rows_t owns
 * its memory until sk_rows_free.
 */
#ifndef SK_WORKER_RUNTIME_DB_VALUES_H
#define SK_WORKER_RUNTIME_DB_VALUES_H

#include <libpq-fe.h>

#include "core/base/buffer.h"

constexpr int SK_VALUES_MAX = 24;

/* The types' OIDs. */
typedef enum {
    SK_TYPE_BOOL = 16,
    SK_TYPE_BYTES = 17,
    SK_TYPE_BIGINT = 20,
    SK_TYPE_INT = 23,
    SK_TYPE_TEXT = 25,
    SK_TYPE_JSON = 114,
    SK_TYPE_TIME = 1184
} sk_type_e;

typedef struct {
    sk_type_e type;
    bool is_null;
    int64_t number;
    sk_text_t text;
} sk_value_t;

typedef struct {
    const sk_value_t *at;
    size_t count;
} sk_values_t;

/* sk_db_execute(db, sql, SK_VALUES(sk_bind_int(sale), sk_bind_string(name))) */
#define SK_VALUES(...)                                                                             \
    ((sk_values_t){(const sk_value_t[]){__VA_ARGS__},                                              \
                   sizeof((const sk_value_t[]){__VA_ARGS__}) / sizeof(sk_value_t)})
#define SK_NO_VALUES ((sk_values_t){})

static inline sk_value_t
sk_bind_bool(bool value)
{
    return (sk_value_t){.type = SK_TYPE_BOOL, .number = value};
}

static inline sk_value_t
sk_bind_int(int64_t value)
{
    return (sk_value_t){.type = SK_TYPE_INT, .number = value};
}

static inline sk_value_t
sk_bind_bigint(int64_t value)
{
    return (sk_value_t){.type = SK_TYPE_BIGINT, .number = value};
}

/* A timestamptz; zero is NULL. */
static inline sk_value_t
sk_bind_time(int64_t time_ms)
{
    return (sk_value_t){.type = SK_TYPE_TIME, .is_null = time_ms == 0, .number = time_ms};
}

/* Absent text is NULL. */
static inline sk_value_t
sk_bind_bytes(sk_text_t bytes)
{
    return (sk_value_t){.type = SK_TYPE_BYTES, .is_null = bytes.data == nullptr, .text = bytes};
}

/* Of type text, so an enum needs a cast: $1::order_state. A null pointer is NULL. */
static inline sk_value_t
sk_bind_string(const char *string)
{
    return (sk_value_t){.type = SK_TYPE_TEXT,
                        .is_null = string == nullptr,
                        .text = string == nullptr ? (sk_text_t){} : sk_text_from_string(string)};
}

static inline sk_value_t
sk_bind_null_if(bool is_null, sk_value_t value)
{
    value.is_null |= is_null;
    return value;
}

/* Appends a length, or -1 for NULL, and then the value. */
void sk_value_encode(const sk_value_t *value, sk_buf_t *out);

/* Rows stored as one array per column, for unnest(). Zero-initialize. */
typedef struct {
    size_t count;
    size_t column_count;
    sk_type_e types[SK_VALUES_MAX];
    sk_buf_t columns[SK_VALUES_MAX];
} sk_rows_t;

void sk_rows_add(sk_rows_t *rows, sk_values_t row);
void sk_rows_free(sk_rows_t *rows);

/* Returns the encoded array of `column` and sets its array `type`. Absent text if out of memory. */
sk_text_t sk_rows_finish_column(sk_rows_t *rows, size_t column, Oid *type);

/* Appends a row for sk_db_copy. Each value must have exactly its column's type. */
void sk_copy_add(sk_buf_t *out, sk_values_t row);

/* The index of the column `name`, which `result` must have. Returns -1 if `result` is null. */
int sk_db_find_column(const PGresult *result, const char *name);

/*
 * Reads a boolean, smallint, integer or bigint, or a timestamptz in milliseconds. NULL is zero.
 * Cast any other type, such as the numeric result of sum(bigint), to bigint in the query.
 */
int64_t sk_db_get_number_at(const PGresult *result, int row, int column);

/* Reads a text, enum or bytea, which is NUL-terminated. NULL is absent text. */
sk_text_t sk_db_get_text_at(const PGresult *result, int row, int column);

/* Copies a text into `out`, truncated to `size` with its NUL. NULL is the empty string. */
void sk_db_copy_string_at(const PGresult *result, int row, int column, char *out, size_t size);

/* Reads up to `capacity` elements of an integer[] or bigint[] without NULLs. Returns their count.
 */
size_t sk_db_get_array(const PGresult *result, int row, int column, int64_t *out, size_t capacity);

static inline int
sk_db_get_resolved_column(const PGresult *, int column)
{
    return column;
}

/*
 * The accessors take a column's name or, in a loop over many rows, the index that
 * sk_db_find_column returned before the loop.
 */
#define SK_DB_COLUMN(result, column)                                                               \
    _Generic((column), int: sk_db_get_resolved_column, default: sk_db_find_column)(result, column)
#define sk_db_is_null(result, row, column) PQgetisnull(result, row, SK_DB_COLUMN(result, column))
#define sk_db_get_number(result, row, column)                                                      \
    sk_db_get_number_at(result, row, SK_DB_COLUMN(result, column))
#define sk_db_get_text(result, row, column)                                                        \
    sk_db_get_text_at(result, row, SK_DB_COLUMN(result, column))
#define sk_db_copy_string(result, row, column, out, size)                                          \
    sk_db_copy_string_at(result, row, SK_DB_COLUMN(result, column), out, size)

#endif
