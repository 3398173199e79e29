/* Builds a reservation's commands, and reads their replies. */
#include "clients/redis/reservation.h"

/* The replies, counted from the first. */
enum {
    REPLY_COPY,
    REPLY_COUNTERS,
    REPLY_DECREMENT,
    REPLY_FIRST_HOLD
};

/* N decrements by 1 that each fail at zero equal one decrement by N that saturates at zero. */
static void
append_decrement(sk_pipeline_t *pipeline, const sk_order_line_t *line, uint32_t run_length)
{
    sk_pipeline_append_string(pipeline, "OVERFLOW");
    sk_pipeline_append_string(pipeline, run_length > 1 ? "SAT" : "FAIL");
    sk_pipeline_append_string(pipeline, "INCRBY");
    sk_pipeline_append_string(pipeline, "u32");
    sk_pipeline_append_number(pipeline, 32 * (int64_t) SK_COUNTER_LEFT(line->item));
    sk_pipeline_append_number(pipeline, -(int64_t) line->quantity * run_length);
}

/* Consecutive lines for one unit of the same item form a run, which shares one decrement. */
static void
add_decrement_command(sk_pipeline_t *pipeline, sk_name_t counters, const sk_batch_t *batch)
{
    const sk_order_line_t *run = batch->entries[0].order.lines;
    uint32_t run_length = 0;

    sk_pipeline_add_key_command(pipeline, "BITFIELD", counters);
    for (uint32_t i = 0; i < batch->count; i++) {
        const sk_order_t *order = &batch->entries[i].order;
        for (const sk_order_line_t *line = order->lines; line < order->lines + order->line_count;
             line++) {
            if (run_length > 0 &&
                (line->item != run->item || line->quantity > 1 || run->quantity > 1)) {
                append_decrement(pipeline, run, run_length);
                run = line;
                run_length = 0;
            }
            run_length++;
        }
    }
    append_decrement(pipeline, run, run_length);
}

size_t
sk_reservation_append(sk_pipeline_t *transaction, const sk_batch_t *batch)
{
    uint32_t sale = sk_batch_get_sale(batch);
    sk_name_t counters = sk_format_epoch_key(SK_KEY_COUNTERS, sale, batch->epoch);
    sk_name_t holds = sk_format_epoch_key(SK_KEY_HOLDS, sale, batch->epoch);
    sk_name_t snapshot = sk_format_snapshot_key(batch->epoch, sk_batch_get_id(batch));
    char storage[4096];
    sk_buf_t value = SK_BUF_ON(storage);

    size_t reply_index = sk_pipeline_add_key_command(transaction, "COPY", counters);
    sk_pipeline_append_argument(transaction, sk_name_get_text(&snapshot));
    sk_pipeline_add_key_command(transaction, "GET", counters);
    add_decrement_command(transaction, counters, batch);

    for (uint32_t i = 0; i < batch->count; i++) {
        sk_order_encode(&batch->entries[i].order, &value);
        sk_pipeline_add_key_command(transaction, "HSETNX", holds);
        sk_pipeline_append_string(transaction, batch->entries[i].order.buyer);
        sk_pipeline_append_argument(transaction, sk_buf_get_text(&value));
        value.len = 0;
    }

    sk_batch_encode(batch, &value);
    sk_pipeline_add_key_command(transaction, "HSET",
                                sk_format_epoch_key(SK_KEY_JOURNAL, sale, batch->epoch));
    sk_pipeline_append_argument(transaction, sk_id_get_bytes(sk_batch_get_id(batch)));
    sk_pipeline_append_argument(transaction, sk_buf_get_text(&value));
    transaction->commands.failed |= value.failed;
    sk_buf_free(&value);
    return reply_index;
}

bool
sk_reservation_has_acquired_hold(const sk_pipeline_t *transaction, size_t reply_index,
                                 size_t entry_index)
{
    const redisReply *reply =
        sk_pipeline_get_reply(transaction, reply_index + REPLY_FIRST_HOLD + entry_index);

    return sk_reply_equals_integer(reply, 1);
}

bool
sk_reservation_evaluate(const sk_pipeline_t *transaction, size_t reply_index, sk_batch_t *batch,
                        sk_counters_t *after)
{
    const redisReply *snapshot = sk_pipeline_get_reply(transaction, reply_index + REPLY_COUNTERS);
    sk_text_t holds[SK_BATCH_MAX];

    for (uint32_t i = 0; i < batch->count; i++) {
        holds[i] = sk_reservation_has_acquired_hold(transaction, reply_index, i)
                       ? sk_id_get_bytes(&batch->entries[i].order.id)
                       : (sk_text_t){};
    }
    return sk_batch_evaluate(batch, sk_reply_get_text(snapshot), holds, after);
}
