/* Encodes and decodes PostgreSQL's binary format. */
#include "worker/runtime/db_values.h"

#include <assert.h>
#include <endian.h>
#include <stdio.h>

/* A timestamp counts microseconds from 2000-01-01. */
constexpr int64_t POSTGRES_EPOCH_MS = 946'684'800'000;

/* Dimensions, whether any element is NULL, their type, their count and the lowest index. */
constexpr int ARRAY_HEADER_FIELDS = 5;

static void
add_sized_integer(sk_buf_t *out, int64_t value, size_t size)
{
    sk_buf_add_big_endian(out, (int64_t) size, sizeof(int32_t));
    sk_buf_add_big_endian(out, value, size);
}

void
sk_value_encode(const sk_value_t *value, sk_buf_t *out)
{
    if (value->is_null) {
        sk_buf_add_big_endian(out, -1, sizeof(int32_t));
        return;
    }
    switch (value->type) {
    case SK_TYPE_BOOL:
        add_sized_integer(out, value->number, 1);
        break;
    case SK_TYPE_INT:
        add_sized_integer(out, value->number, sizeof(int32_t));
        break;
    case SK_TYPE_BIGINT:
        add_sized_integer(out, value->number, sizeof(int64_t));
        break;
    case SK_TYPE_TIME:
        add_sized_integer(out, (value->number - POSTGRES_EPOCH_MS) * 1000, sizeof(int64_t));
        break;
    case SK_TYPE_BYTES:
    case SK_TYPE_JSON:
    case SK_TYPE_TEXT:
        sk_buf_add_big_endian(out, (int64_t) value->text.len, sizeof(int32_t));
        sk_buf_add(out, value->text.data, value->text.len);
        break;
    }
}

void
sk_rows_add(sk_rows_t *rows, sk_values_t row)
{
    static const uint32_t header_placeholder[ARRAY_HEADER_FIELDS];

    assert(row.count <= SK_VALUES_MAX && (rows->count == 0 || row.count == rows->column_count));
    for (size_t i = 0; i < row.count; i++) {
        if (rows->count == 0) {
            rows->types[i] = row.at[i].type;
            sk_buf_add(&rows->columns[i], header_placeholder, sizeof(header_placeholder));
        }
        sk_value_encode(&row.at[i], &rows->columns[i]);
    }
    rows->column_count = row.count;
    rows->count++;
}

void
sk_rows_free(sk_rows_t *rows)
{
    for (size_t i = 0; i < rows->column_count; i++) {
        sk_buf_free(&rows->columns[i]);
    }
    rows->count = 0;
}

static Oid
get_array_oid(sk_type_e type)
{
    switch (type) {
    case SK_TYPE_BOOL:
        return 1000;
    case SK_TYPE_BYTES:
        return 1001;
    case SK_TYPE_INT:
        return 1007;
    case SK_TYPE_TEXT:
        return 1009;
    case SK_TYPE_BIGINT:
        return 1016;
    case SK_TYPE_JSON:
        return 199;
    case SK_TYPE_TIME:
        return 1185;
    }
    return InvalidOid;
}

sk_text_t
sk_rows_finish_column(sk_rows_t *rows, size_t column, Oid *type)
{
    sk_buf_t *array = &rows->columns[column];
    uint32_t header[ARRAY_HEADER_FIELDS] = {htobe32(1), 0, htobe32(rows->types[column]),
                                            htobe32((uint32_t) rows->count), htobe32(1)};

    if (array->failed) {
        return (sk_text_t){};
    }
    memcpy(array->data, header, sizeof(header));
    *type = get_array_oid(rows->types[column]);
    return sk_buf_get_text(array);
}

void
sk_copy_add(sk_buf_t *out, sk_values_t row)
{
    sk_buf_add_big_endian(out, (int64_t) row.count, sizeof(int16_t));
    for (size_t i = 0; i < row.count; i++) {
        sk_value_encode(&row.at[i], out);
    }
}

int
sk_db_find_column(const PGresult *result, const char *name)
{
    int column = PQfnumber(result, name);

    assert(column >= 0 || result == nullptr);
    return column;
}

static int64_t
decode_integer(const char *bytes, size_t len)
{
    uint64_t bits = (signed char) bytes[0] < 0 ? UINT64_MAX : 0;

    for (size_t i = 0; i < len; i++) {
        bits = bits << 8 | (unsigned char) bytes[i];
    }
    return (int64_t) bits;
}

size_t
sk_db_get_array(const PGresult *result, int row, int column, int64_t *out, size_t capacity)
{
    sk_text_t array = sk_db_get_text_at(result, row, column);
    size_t size =
        PQftype(result, column) == get_array_oid(SK_TYPE_INT) ? sizeof(int32_t) : sizeof(int64_t);
    size_t count = 0;

    /* Each element follows its length. */
    for (size_t offset = (ARRAY_HEADER_FIELDS + 1) * sizeof(int32_t);
         offset + size <= array.len && count < capacity; offset += size + sizeof(int32_t)) {
        out[count++] = decode_integer(array.data + offset, size);
    }
    return count;
}

int64_t
sk_db_get_number_at(const PGresult *result, int row, int column)
{
    sk_text_t bytes = sk_db_get_text_at(result, row, column);

    if (bytes.len == 0) {
        return 0;
    }
    int64_t number = decode_integer(bytes.data, bytes.len);
    return PQftype(result, column) == SK_TYPE_TIME ? number / 1000 + POSTGRES_EPOCH_MS : number;
}

sk_text_t
sk_db_get_text_at(const PGresult *result, int row, int column)
{
    if (PQgetisnull(result, row, column)) {
        return (sk_text_t){};
    }
    return (sk_text_t){PQgetvalue(result, row, column), (size_t) PQgetlength(result, row, column)};
}

void
sk_db_copy_string_at(const PGresult *result, int row, int column, char *out, size_t size)
{
    sk_text_t text = sk_db_get_text_at(result, row, column);
    size_t len = text.len < size ? text.len : size - 1;

    memcpy(out, text.data == nullptr ? "" : text.data, len);
    out[len] = '\0';
}
