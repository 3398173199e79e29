#include "worker/recovery/data_loss.h"

#include "core/base/text.h"
#include "generated/sql.h"
#include "worker/redis/hash_scan.h"
#include "worker/redis/sale_cache.h"

typedef struct {
    sk_connections_t *connections;
    uint32_t sale;
    uint32_t epoch; /* of the sale's record in Redis */
    char name[SK_NAME_MAX + 1];
} cached_sale_t;

typedef struct {
    sk_connections_t *connections;
    bool has_loss;
    sk_rows_t verified_sales; /* those of which PostgreSQL is known to have every change */
} comparison_t;

static bool
copy_orders(void *context, const redisReply *entries)
{
    const cached_sale_t *cached = context;
    sk_rows_t rows = {};
    char id[SK_ID_TEXT_LEN + 1];
    sk_order_t order;

    for (size_t i = 1; sk_reply_get_element(entries, i) != nullptr; i += 2) {
        sk_text_t encoding = sk_reply_get_text(sk_reply_get_element(entries, i));
        if (sk_order_decode(encoding, &order)) {
            sk_id_format(&order.id, id);
            sk_rows_add(&rows, SK_VALUES(sk_bind_string(cached->name), sk_bind_string(id),
                                         sk_bind_string(sk_order_state_get_name(order.state)),
                                         sk_bind_bytes(encoding)));
        }
    }
    return sk_db_write_rows(&cached->connections->db, sk_sql_data_losses_insert_orders, &rows);
}

/*
 * The number is evidence even if the sale cannot sell. Sets `applied` and Redis's `instance` id
 * only if there is one.
 */
static bool
fetch_applied_number(const cached_sale_t *cached, uint64_t *applied, uint64_t *instance)
{
    sk_pipeline_t pipeline = {};
    uint64_t number;

    sk_pipeline_reset_for_sale(&pipeline, cached->sale);
    size_t reply_index = sk_pipeline_add_key_command(
        &pipeline, "GET", sk_format_epoch_key(SK_KEY_APPLIED, cached->sale, cached->epoch));
    bool ok = sk_execute_pipeline(cached->connections, &pipeline);
    if (sk_text_parse_number(sk_reply_get_text(sk_pipeline_get_reply(&pipeline, reply_index)),
                             INT64_MAX, &number)) {
        *applied = number;
        *instance = pipeline.instance;
    }
    sk_pipeline_free(&pipeline);
    return ok;
}

/* Reads Redis first. A healthy PostgreSQL then has every change that Redis has applied. */
static bool
compare_sale(cached_sale_t *cached, comparison_t *comparison)
{
    sk_connections_t *connections = cached->connections;
    sk_cache_state_t state;
    uint64_t applied = 0;
    uint64_t instance = 0;
    bool is_ahead = false;

    if (!sk_cache_state_fetch(connections, cached->sale, 0, &state)) {
        return false;
    }
    cached->epoch = state.record.epoch;
    if (!fetch_applied_number(cached, &applied, &instance) ||
        !sk_db_write(&connections->db, sk_sql_data_losses_insert,
                     SK_VALUES(sk_bind_int(cached->sale), sk_bind_string(cached->name),
                               sk_bind_bigint((int64_t) applied)),
                     &is_ahead)) {
        return false;
    }
    if (!is_ahead) {
        /* Another instance of Redis may have lost the same changes. */
        if (instance != 0 && instance == state.record.instance) {
            sk_rows_add(&comparison->verified_sales, SK_VALUES(sk_bind_int(cached->sale)));
        }
        return true;
    }
    comparison->has_loss = true;
    sk_log("stopping sale %s: PostgreSQL has lost changes that Redis has, as after a restore from "
           "a backup; see `seckill sale recover %s --dry-run`",
           cached->name, cached->name);
    return sk_scan_hash(connections,
                        sk_format_epoch_key(SK_KEY_ORDERS, cached->sale, cached->epoch),
                        copy_orders, cached);
}

static bool
compare_sales(void *context, const redisReply *catalog)
{
    comparison_t *comparison = context;
    bool ok = true;

    for (size_t i = 0; ok && sk_reply_get_element(catalog, i + 1) != nullptr; i += 2) {
        sk_text_t name = sk_reply_get_text(sk_reply_get_element(catalog, i + 1));
        cached_sale_t cached = {.connections = comparison->connections};
        uint64_t number;
        if (sk_text_parse_number(sk_reply_get_text(sk_reply_get_element(catalog, i)),
                                 SK_SALE_NUMBER_MAX, &number) &&
            sk_sale_name_is_valid(name) &&
            sk_text_copy_plain(cached.name, sizeof(cached.name), name)) {
            cached.sale = (uint32_t) number;
            ok = compare_sale(&cached, comparison);
        }
    }
    return ok;
}

static bool
detect_in_transaction(sk_connections_t *connections, bool skip_if_checked)
{
    sk_db_t *db = &connections->db;
    comparison_t comparison = {.connections = connections};
    sk_name_t catalog = {SK_KEY_CATALOG, sizeof(SK_KEY_CATALOG) - 1};
    int64_t is_checked = 0;

    sk_db_begin(db, SK_DB_WRITE);
    if (sk_db_query_number(db, sk_sql_deployment_lock, SK_NO_VALUES, &is_checked) &&
        !(is_checked && skip_if_checked)) {
        /* A statement with zero rows would not be executed. No sale has this number. */
        sk_rows_add(&comparison.verified_sales, SK_VALUES(sk_bind_int(-1)));
        if (!sk_scan_hash(connections, catalog, compare_sales, &comparison)) {
            sk_db_abort(db, sk_get_error());
        }
        if (comparison.has_loss) {
            sk_db_execute(db, sk_sql_data_losses_skip_lost_numbers, SK_NO_VALUES);
        }
        sk_db_write_rows(db, sk_sql_data_losses_skip_unverified_numbers,
                         &comparison.verified_sales);
        sk_db_execute(db, sk_sql_deployment_mark_checked, SK_NO_VALUES);
    }
    return sk_db_commit(db);
}

bool
sk_data_loss_detect(sk_connections_t *connections)
{
    return detect_in_transaction(connections, false);
}

bool
sk_data_loss_detect_once(sk_connections_t *connections)
{
    int64_t is_checked = 0;

    return sk_db_query_number(&connections->db, sk_sql_deployment_is_checked, SK_NO_VALUES,
                              &is_checked) &&
           (is_checked || detect_in_transaction(connections, true));
}
