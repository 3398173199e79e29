/* An epoch's keys in Redis, from load to deletion. */
#include "worker/redis/epoch.h"

#include <stdio.h>
#include <sys/param.h>

#include "generated/sql.h"
#include "worker/redis/catalog.h"
#include "worker/redis/sale_cache.h"
#include "worker/postgres/sales.h"
#include "worker/postgres/orders.h"

/* PostgreSQL sorts the orders before the first page, so the timeout grows with the sale. */
constexpr int EVENTS_PER_EXTRA_MS = 100;
/* After a data loss, the sale's seq far exceeds its number of events. */
constexpr int EXTRA_TIMEOUT_MAX_MS = 3'600'000;

/* Epoch keys that only earlier releases write. They have no TTL, so they go with their epoch. */
static const char *const retired_key_names[] = {"bundles", "claims"};

static bool
execute_and_free(sk_connections_t *connections, sk_pipeline_t *pipeline)
{
    bool ok = sk_execute_pipeline(connections, pipeline);
    sk_pipeline_free(pipeline);
    return ok;
}

static void
append_unlink(sk_pipeline_t *pipeline, sk_name_t first, sk_name_t second)
{
    sk_pipeline_add_key_command(pipeline, "UNLINK", first);
    sk_pipeline_append_argument(pipeline, sk_name_get_text(&second));
}

void
sk_epoch_append_close(sk_pipeline_t *pipeline, uint32_t sale, uint32_t epoch)
{
    append_unlink(pipeline, sk_format_epoch_key(SK_KEY_COUNTERS, sale, epoch),
                  sk_format_epoch_key(SK_KEY_APPLIED, sale, epoch));
}

bool
sk_epoch_close(sk_connections_t *connections, uint32_t sale, uint32_t epoch)
{
    sk_pipeline_t pipeline = {};

    sk_pipeline_reset_for_sale(&pipeline, sale);
    sk_epoch_append_close(&pipeline, sale, epoch);
    return execute_and_free(connections, &pipeline);
}

bool
sk_epoch_reset_heartbeat(sk_connections_t *connections, uint32_t sale, uint32_t epoch)
{
    sk_pipeline_t pipeline = {};

    sk_pipeline_reset_for_sale(&pipeline, sale);
    sk_pipeline_add_key_command(&pipeline, "UNLINK",
                                sk_format_epoch_key(SK_KEY_HEARTBEAT, sale, epoch));
    return execute_and_free(connections, &pipeline);
}

bool
sk_epoch_delete_sale_keys(sk_connections_t *connections, uint32_t sale)
{
    sk_pipeline_t pipeline = {};

    sk_pipeline_reset_for_sale(&pipeline, sale);
    append_unlink(&pipeline, sk_format_record_key(sale), sk_format_gate_key(sale));
    return execute_and_free(connections, &pipeline);
}

bool
sk_epoch_delete(sk_connections_t *connections, uint32_t sale, uint32_t epoch)
{
    sk_pipeline_t pipeline = {};
    sk_arguments_t keys = {};

    sk_pipeline_reset_for_sale(&pipeline, sale);
    size_t batches_index = sk_pipeline_add_key_command(
        &pipeline, "HKEYS", sk_format_epoch_key(SK_KEY_JOURNAL, sale, epoch));
    if (!sk_execute_pipeline(connections, &pipeline)) {
        sk_pipeline_free(&pipeline);
        return false;
    }
    const redisReply *batches = sk_pipeline_get_reply(&pipeline, batches_index);
    for (size_t i = 0; i < batches->elements; i++) {
        sk_id_t batch;
        if (sk_id_decode(sk_reply_get_text(sk_reply_get_element(batches, i)), &batch) &&
            sk_id_get_sale(&batch) == sale) {
            sk_name_t snapshot = sk_format_snapshot_key(epoch, &batch);
            sk_arguments_add(&keys, sk_name_get_text(&snapshot));
        }
    }
    for (sk_key_e kind = 0; kind < SK_KEY_KIND_COUNT; kind++) {
        sk_name_t key = sk_format_epoch_key(kind, sale, epoch);
        sk_arguments_add(&keys, sk_name_get_text(&key));
    }
    for (size_t i = 0; i < SK_COUNT(retired_key_names); i++) {
        char key[sizeof(sk_name_t)];
        snprintf(key, sizeof(key), "seckill:{%u}:%u:%s", sale, epoch, retired_key_names[i]);
        sk_arguments_add(&keys, sk_text_from_string(key));
    }
    sk_pipeline_reset_for_sale(&pipeline, sale);
    sk_arguments_write(&keys, &pipeline, "UNLINK", nullptr);
    return execute_and_free(connections, &pipeline);
}

typedef struct {
    sk_connections_t *connections;
    sk_stored_sale_t sale;
    sk_pipeline_t pipeline;
} load_t;

/* Pins every pipeline of a load to the Redis instance that executed the first. */
static sk_pipeline_t *
reset_load_pipeline(load_t *load)
{
    sk_pipeline_reset_for_sale(&load->pipeline, load->sale.record.number);
    load->pipeline.required_instance = load->sale.record.instance;
    return &load->pipeline;
}

/* Written first: if the key still exists at the end, no flush has removed the later writes. */
static bool
write_applied_number(load_t *load)
{
    sk_cache_set_applied(reset_load_pipeline(load), &load->sale.record, load->sale.last_change);
    bool ok = sk_execute_pipeline(load->connections, &load->pipeline);
    load->sale.record.instance = load->pipeline.instance;
    return ok;
}

static bool
copy_orders(void *context, const PGresult *page)
{
    load_t *load = context;
    sk_cache_writer_t writer = {};
    sk_order_reader_t reader = sk_order_reader_create(page);
    sk_order_t order;

    for (int row = 0; row < PQntuples(page); row++) {
        if (sk_order_read_row(&reader, row, &order)) {
            sk_cache_writer_add_order(&writer, &order);
        }
    }
    sk_cache_writer_flush(&writer, reset_load_pipeline(load), load->sale.record.number,
                          load->sale.record.epoch);
    return load->pipeline.command_count == 0 ||
           sk_execute_pipeline(load->connections, &load->pipeline);
}

static bool
copy_all_orders(load_t *load)
{
    sk_db_t *db = &load->connections->db;
    sk_values_t sale = SK_VALUES(sk_bind_int(load->sale.record.number));
    int64_t saved_timeout_ms = db->timeout_ms;

    db->timeout_ms += MIN(load->sale.event_count / EVENTS_PER_EXTRA_MS, EXTRA_TIMEOUT_MAX_MS);
    bool copied = sk_db_stream(db, sk_sql_orders_select_live, sale, copy_orders, load) &&
                  sk_db_stream(db, sk_sql_orders_select_past, sale, copy_orders, load);
    db->timeout_ms = saved_timeout_ms;
    return copied;
}

static bool
watch_for_install(load_t *load)
{
    const sk_sale_t *record = &load->sale.record;
    sk_pipeline_t *pipeline = reset_load_pipeline(load);
    sk_cache_state_t cache_state;

    sk_pipeline_add_command(pipeline, "UNWATCH");
    sk_cache_state_watch(pipeline, record->number, record->epoch);
    size_t state_index = sk_cache_state_append_query(pipeline, record->number, record->epoch);
    size_t exists_index = sk_pipeline_add_key_command(
        pipeline, "EXISTS", sk_format_epoch_key(SK_KEY_APPLIED, record->number, record->epoch));
    if (!sk_execute_pipeline(load->connections, pipeline)) {
        return false;
    }
    sk_cache_state_read(pipeline, state_index, record->epoch, &cache_state);
    if (cache_state.record.epoch >= record->epoch) {
        return sk_fail("cannot load epoch %u: epoch %u is already open", record->epoch,
                       cache_state.record.epoch);
    }
    return sk_reply_equals_integer(sk_pipeline_get_reply(pipeline, exists_index), 1) ||
           sk_fail("the keys of epoch %u were deleted during the load", record->epoch);
}

static bool
install_record(load_t *load)
{
    const sk_sale_t *record = &load->sale.record;
    uint64_t watch_connection = load->pipeline.connection;
    sk_pipeline_t *pipeline = reset_load_pipeline(load);
    char storage[2 * sizeof(sk_counters_t)];
    sk_buf_t counters = SK_BUF_ON(storage);

    sk_counters_encode(&load->sale.counters, record->item_count, &counters);
    pipeline->required_connection = watch_connection;
    sk_pipeline_begin_transaction(pipeline);
    sk_pipeline_add_key_command(
        pipeline, "SET", sk_format_epoch_key(SK_KEY_COUNTERS, record->number, record->epoch));
    sk_pipeline_append_argument(pipeline, sk_buf_get_text(&counters));
    sk_cache_set_record(pipeline, record);
    sk_pipeline_end_transaction(pipeline);
    return sk_execute_pipeline(load->connections, pipeline) &&
           (sk_pipeline_is_committed(pipeline) ||
            sk_fail("the keys of epoch %u changed during the load", record->epoch));
}

bool
sk_epoch_load(sk_connections_t *connections, uint32_t sale, uint32_t epoch)
{
    sk_db_t *db = &connections->db;
    load_t load = {.connections = connections};

    /* The counts, the orders and the log's position all come from this one snapshot. */
    bool loaded =
        sk_db_begin(db, SK_DB_SNAPSHOT) &&
        sk_db_execute(db, sk_sql_rebuilds_hold_lock,
                      SK_VALUES(sk_bind_int(sale), sk_bind_int(epoch))) &&
        sk_sale_load(db, sale, &load.sale) &&
        (load.sale.record.epoch == epoch ||
         sk_fail("cannot load epoch %u: epoch %u has begun", epoch, load.sale.record.epoch)) &&
        write_applied_number(&load) && copy_all_orders(&load) && watch_for_install(&load) &&
        install_record(&load) && sk_catalog_add(connections, sale, load.sale.record.name);

    sk_db_rollback(db);
    sk_pipeline_free(&load.pipeline);
    return loaded;
}
