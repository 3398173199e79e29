/* The catalog of sales in Redis. */
#include "worker/redis/catalog.h"

#include "generated/sql.h"

static size_t
add_catalog_command(sk_pipeline_t *pipeline, const char *command)
{
    size_t reply_index = sk_pipeline_add_command(pipeline, command);

    sk_pipeline_append_string(pipeline, SK_KEY_CATALOG);
    return reply_index;
}

/* Appends an HSET, or an HDEL if `value` is absent. */
static void
set_field(sk_pipeline_t *pipeline, sk_text_t field, sk_text_t value)
{
    add_catalog_command(pipeline, value.data == nullptr ? "HDEL" : "HSET");
    sk_pipeline_append_argument(pipeline, field);
    if (value.data != nullptr) {
        sk_pipeline_append_argument(pipeline, value);
    }
}

static PGresult *
find_differences(sk_db_t *db, const redisReply *catalog, uint64_t instance)
{
    char storage[32];
    sk_buf_t marker = SK_BUF_ON(storage);
    sk_rows_t entries = {};

    sk_buf_add_decimal(&marker, (int64_t) instance);
    sk_rows_add(&entries, SK_VALUES(sk_bind_bytes(sk_text_from_string(SK_CATALOG_MARK)),
                                    sk_bind_bytes(sk_buf_get_text(&marker))));
    for (size_t i = 0; sk_reply_get_element(catalog, i + 1) != nullptr; i += 2) {
        sk_rows_add(
            &entries,
            SK_VALUES(sk_bind_bytes(sk_reply_get_text(sk_reply_get_element(catalog, i))),
                      sk_bind_bytes(sk_reply_get_text(sk_reply_get_element(catalog, i + 1)))));
    }
    PGresult *differences = sk_db_query_rows(db, sk_sql_sales_select_catalog_differences, &entries);
    sk_rows_free(&entries);
    return differences;
}

/* Reads Redis before PostgreSQL, so that a sale created in between is not removed as unknown. */
bool
sk_catalog_complete(sk_connections_t *connections)
{
    sk_pipeline_t pipeline = {};
    PGresult *differences = nullptr;

    /* Checking again restores the deployment's id after a flush, and notices an adoption. */
    connections->is_redis_checked = false;
    sk_pipeline_reset(&pipeline, sk_text_from_string(SK_KEY_CATALOG));
    size_t catalog_index = add_catalog_command(&pipeline, "HGETALL");
    if (sk_execute_pipeline(connections, &pipeline)) {
        differences = find_differences(
            &connections->db, sk_pipeline_get_reply(&pipeline, catalog_index), pipeline.instance);
    }
    bool ok = differences != nullptr;
    if (PQntuples(differences) > 0) {
        sk_pipeline_reset(&pipeline, sk_text_from_string(SK_KEY_CATALOG));
        sk_pipeline_begin_transaction(&pipeline);
        for (int row = 0; row < PQntuples(differences); row++) {
            set_field(&pipeline, sk_db_get_text(differences, row, "field"),
                      sk_db_get_text(differences, row, "value"));
        }
        sk_pipeline_end_transaction(&pipeline);
        ok = sk_execute_pipeline(connections, &pipeline);
    }
    PQclear(differences);
    sk_pipeline_free(&pipeline);
    return ok;
}

/* An absent name removes the sale. */
static bool
set_sale(sk_connections_t *connections, uint32_t sale, sk_text_t name)
{
    sk_pipeline_t pipeline = {};
    char storage[32];
    sk_buf_t number = SK_BUF_ON(storage);

    sk_buf_add_decimal(&number, sale);
    sk_pipeline_reset(&pipeline, sk_text_from_string(SK_KEY_CATALOG));
    set_field(&pipeline, sk_buf_get_text(&number), name);
    bool ok = sk_execute_pipeline(connections, &pipeline);
    sk_pipeline_free(&pipeline);
    return ok;
}

bool
sk_catalog_add(sk_connections_t *connections, uint32_t sale, const char *name)
{
    return set_sale(connections, sale, sk_text_from_string(name));
}

bool
sk_catalog_remove(sk_connections_t *connections, uint32_t sale)
{
    return set_sale(connections, sale, (sk_text_t){});
}
