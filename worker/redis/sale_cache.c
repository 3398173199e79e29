/* Commands that read and write a sale's cached copy in Redis. */
#include "worker/redis/sale_cache.h"

#include "core/base/text.h"
#include "core/protocol/paid_list.h"

/* The elements of the reply to sk_cache_state_append_query. */
enum {
    VALUE_RECORD,
    VALUE_COUNTERS,
    VALUE_APPLIED
};

size_t
sk_cache_state_append_query(sk_pipeline_t *pipeline, uint32_t sale, uint32_t epoch)
{
    sk_name_t counters = sk_format_epoch_key(SK_KEY_COUNTERS, sale, epoch);
    sk_name_t applied = sk_format_epoch_key(SK_KEY_APPLIED, sale, epoch);

    size_t reply_index = sk_pipeline_add_key_command(pipeline, "MGET", sk_format_record_key(sale));
    sk_pipeline_append_argument(pipeline, sk_name_get_text(&counters));
    sk_pipeline_append_argument(pipeline, sk_name_get_text(&applied));
    return reply_index;
}

/* Every version of the record starts with its version, sale and epoch. Zero if `record` does not.
 */
static uint32_t
read_record_epoch(sk_text_t record)
{
    sk_reader_t in = {.rest = record};

    (void) sk_wire_read_number(&in, UINT8_MAX);
    (void) sk_wire_read_u32(&in, SK_SALE_NUMBER_MAX);
    uint32_t epoch = sk_wire_read_u32(&in, INT32_MAX);
    return in.failed ? 0 : epoch;
}

void
sk_cache_state_read(const sk_pipeline_t *pipeline, size_t reply_index, uint32_t epoch,
                    sk_cache_state_t *cache_state)
{
    const redisReply *values = sk_pipeline_get_reply(pipeline, reply_index);
    sk_text_t record = sk_reply_get_text(sk_reply_get_element(values, VALUE_RECORD));
    uint64_t applied = 0;

    cache_state->error = nullptr;
    cache_state->has_old_format = false;
    if (!sk_sale_decode(record, &cache_state->record)) {
        cache_state->record.epoch = read_record_epoch(record);
        cache_state->has_old_format = cache_state->record.epoch != 0;
        cache_state->error = cache_state->has_old_format
                                 ? "Redis has its record in another release's format"
                                 : "Redis has lost its record";
    } else if (cache_state->record.epoch != epoch) {
        cache_state->error = "Redis has another epoch of it";
    } else if (cache_state->record.instance != pipeline->instance) {
        cache_state->error = "Redis has restarted, failed over or evicted keys";
    } else if (!sk_counters_decode(sk_reply_get_text(sk_reply_get_element(values, VALUE_COUNTERS)),
                                   &cache_state->counters)) {
        cache_state->error = "Redis has lost its counters";
    } else if (!sk_text_parse_number(sk_reply_get_text(sk_reply_get_element(values, VALUE_APPLIED)),
                                     INT64_MAX, &applied)) {
        cache_state->error = "Redis has lost its applied number";
    }
    cache_state->applied = (int64_t) applied;
}

bool
sk_cache_state_fetch(sk_connections_t *connections, uint32_t sale, uint32_t epoch,
                     sk_cache_state_t *cache_state)
{
    sk_pipeline_t pipeline = {};

    sk_pipeline_reset_for_sale(&pipeline, sale);
    size_t reply_index = sk_cache_state_append_query(&pipeline, sale, epoch);
    bool ok = sk_execute_pipeline(connections, &pipeline);
    if (ok) {
        sk_cache_state_read(&pipeline, reply_index, epoch, cache_state);
    }
    sk_pipeline_free(&pipeline);
    return ok;
}

void
sk_cache_state_watch(sk_pipeline_t *pipeline, uint32_t sale, uint32_t epoch)
{
    sk_name_t applied = sk_format_epoch_key(SK_KEY_APPLIED, sale, epoch);

    sk_pipeline_add_key_command(pipeline, "WATCH", sk_format_record_key(sale));
    sk_pipeline_append_argument(pipeline, sk_name_get_text(&applied));
}

void
sk_pipeline_reset_for_sale(sk_pipeline_t *pipeline, uint32_t sale)
{
    sk_name_t record = sk_format_record_key(sale);
    sk_pipeline_reset(pipeline, sk_name_get_text(&record));
}

void
sk_arguments_add(sk_arguments_t *arguments, sk_text_t text)
{
    sk_wire_add_text(&arguments->texts, text);
    arguments->count++;
}

void
sk_arguments_write(sk_arguments_t *arguments, sk_pipeline_t *pipeline, const char *command,
                   const sk_name_t *key)
{
    sk_reader_t in = {.rest = sk_buf_get_text(&arguments->texts)};

    if (arguments->count == 0) {
        return;
    }
    sk_pipeline_add_command(pipeline, command);
    if (key != nullptr) {
        sk_pipeline_append_argument(pipeline, sk_name_get_text(key));
    }
    for (size_t i = 0; i < arguments->count; i++) {
        sk_pipeline_append_argument(pipeline, sk_wire_read_text(&in));
    }
    pipeline->commands.failed |= arguments->texts.failed;
    sk_buf_free(&arguments->texts);
    arguments->count = 0;
}

/* A line's member in SK_KEY_WAITING is its order's id and its item. */
static void
update_waiting_set(sk_cache_writer_t *writer, const sk_order_t *order)
{
    bool is_waiting = order->state == SK_ORDER_WAITING;

    for (uint32_t i = 0; i < order->line_count; i++) {
        char storage[64];
        sk_buf_t argument = SK_BUF_ON(storage);

        if (is_waiting) {
            sk_buf_add_decimal(&argument, sk_get_waiting_score(order->lines[i].item, order->rank));
            sk_arguments_add(&writer->waiting, sk_buf_get_text(&argument));
            sk_buf_clear(&argument);
        }
        sk_buf_add(&argument, order->id.bytes, sizeof(order->id.bytes));
        sk_buf_add_big_endian(&argument, order->lines[i].item, sizeof(uint16_t));
        sk_arguments_add(is_waiting ? &writer->waiting : &writer->not_waiting,
                         sk_buf_get_text(&argument));
    }
}

/* `by_buyer` may be null. */
[[gnu::nonnull(1)]]
static void
add_order_fields(sk_cache_writer_t *writer, sk_arguments_t *by_buyer, const sk_order_t *order)
{
    char storage[2 * sizeof(sk_order_t)];
    sk_buf_t value = SK_BUF_ON(storage);

    sk_order_encode(order, &value);
    if (by_buyer != nullptr) {
        sk_arguments_add(by_buyer, sk_text_from_string(order->buyer));
        sk_arguments_add(by_buyer, sk_buf_get_text(&value));
    }
    sk_arguments_add(&writer->orders, sk_id_get_bytes(&order->id));
    sk_arguments_add(&writer->orders, sk_buf_get_text(&value));
    if (order->rank != 0) {
        update_waiting_set(writer, order);
    }
}

void
sk_cache_writer_amend_order(sk_cache_writer_t *writer, const sk_order_t *order, bool is_latest)
{
    add_order_fields(writer, is_latest ? &writer->past : nullptr, order);
}

/* Replaces or removes the member of an order that is paid, or may have been. */
static void
update_paid_list(sk_cache_writer_t *writer, const sk_order_t *order)
{
    char storage[2 * sizeof(sk_order_t)];
    sk_buf_t argument = SK_BUF_ON(storage);

    if (order->sequence == 0 ||
        (order->state != SK_ORDER_PAID && order->state != SK_ORDER_REFUNDED &&
         order->state != SK_ORDER_CANCELLED)) {
        return;
    }
    for (sk_bound_e bound = SK_BOUND_MIN; bound <= SK_BOUND_MAX; bound++) {
        sk_paid_list_add_order_bound(&argument, order, bound);
        sk_arguments_add(&writer->paid, sk_buf_get_text(&argument));
        sk_buf_clear(&argument);
    }
    if (order->state == SK_ORDER_PAID) {
        sk_paid_list_encode_member(order, &argument);
    }
    sk_arguments_add(&writer->paid, sk_buf_get_text(&argument));
}

void
sk_cache_writer_add_older_order(sk_cache_writer_t *writer, const sk_order_t *order)
{
    add_order_fields(writer, nullptr, order);
    update_paid_list(writer, order);
}

void
sk_cache_writer_add_order(sk_cache_writer_t *writer, const sk_order_t *order)
{
    sk_arguments_t *by_buyer = sk_order_is_live(order) ? &writer->holds : &writer->past;

    add_order_fields(writer, sk_order_is_in_paid_list(order) ? nullptr : by_buyer, order);
    update_paid_list(writer, order);
}

static void
write_paid_list(sk_arguments_t *updates, sk_pipeline_t *pipeline, sk_name_t key)
{
    for (sk_reader_t in = {.rest = sk_buf_get_text(&updates->texts)};
         in.rest.len > 0 && !in.failed;) {
        sk_pipeline_add_key_command(pipeline, "ZREMRANGEBYLEX", key);
        sk_pipeline_append_argument(pipeline, sk_wire_read_text(&in));
        sk_pipeline_append_argument(pipeline, sk_wire_read_text(&in));
        sk_text_t member = sk_wire_read_text(&in);
        if (member.len > 0) {
            sk_pipeline_add_key_command(pipeline, "ZADD", key);
            sk_pipeline_append_number(pipeline, 0);
            sk_pipeline_append_argument(pipeline, member);
        }
    }
    pipeline->commands.failed |= updates->texts.failed;
    sk_buf_free(&updates->texts);
    updates->count = 0;
}

static void
write_hash(sk_arguments_t *fields, sk_pipeline_t *pipeline, sk_name_t key)
{
    sk_arguments_write(fields, pipeline, "HSET", &key);
}

void
sk_cache_writer_flush(sk_cache_writer_t *writer, sk_pipeline_t *pipeline, uint32_t sale,
                      uint32_t epoch)
{
    sk_name_t waiting = sk_format_epoch_key(SK_KEY_WAITING, sale, epoch);

    sk_arguments_write(&writer->waiting, pipeline, "ZADD", &waiting);
    sk_arguments_write(&writer->not_waiting, pipeline, "ZREM", &waiting);
    write_paid_list(&writer->paid, pipeline, sk_format_epoch_key(SK_KEY_PAID, sale, epoch));
    write_hash(&writer->holds, pipeline, sk_format_epoch_key(SK_KEY_HOLDS, sale, epoch));
    write_hash(&writer->past, pipeline, sk_format_epoch_key(SK_KEY_PAST, sale, epoch));
    write_hash(&writer->orders, pipeline, sk_format_epoch_key(SK_KEY_ORDERS, sale, epoch));
}

void
sk_cache_set_record(sk_pipeline_t *pipeline, const sk_sale_t *record)
{
    sk_buf_t value = {};

    sk_sale_encode(record, &value);
    sk_pipeline_add_key_command(pipeline, "SET", sk_format_record_key(record->number));
    sk_pipeline_append_argument(pipeline, sk_buf_get_text(&value));
    pipeline->commands.failed |= value.failed;
    sk_buf_free(&value);
}

void
sk_cache_set_applied(sk_pipeline_t *pipeline, const sk_sale_t *record, int64_t applied)
{
    sk_pipeline_add_key_command(pipeline, "SET",
                                sk_format_epoch_key(SK_KEY_APPLIED, record->number, record->epoch));
    sk_pipeline_append_number(pipeline, applied);
}
