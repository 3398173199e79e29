/* The encoding of a batch, and the evaluation of its reservation. */
#include "core/model/batch.h"

#include <stdlib.h>

static uint32_t
get_all_lines_mask(const sk_order_t *order)
{
    return (UINT32_C(1) << order->line_count) - 1;
}

/* An order of one line has no mask, as in every batch of order version 1. */
static bool
has_partial_mask(const sk_batch_entry_t *entry)
{
    return entry->result == SK_RESERVATION_LOST && entry->order.line_count > 1;
}

void
sk_batch_encode(const sk_batch_t *batch, sk_buf_t *out)
{
    sk_wire_add_number(out, batch->epoch);
    sk_wire_add_number(out, batch->count);
    for (uint32_t i = 0; i < batch->count; i++) {
        sk_order_encode(&batch->entries[i].order, out);
        sk_wire_add_number(out, batch->entries[i].result);
        if (has_partial_mask(&batch->entries[i])) {
            sk_wire_add_number(out, batch->entries[i].partial_mask);
        }
    }
}

void
sk_batch_read(sk_reader_t *in, sk_batch_t *batch)
{
    batch->epoch = sk_wire_read_u32(in, INT32_MAX);
    batch->count = sk_wire_read_u32(in, SK_BATCH_MAX);
    batch->entries = batch->count == 0 ? nullptr : malloc(batch->count * sizeof(sk_batch_entry_t));
    if (batch->entries == nullptr) {
        in->failed = true;
        return;
    }
    for (uint32_t i = 0; i < batch->count && !in->failed; i++) {
        sk_order_t *order = &batch->entries[i].order;
        sk_order_read(in, order);
        batch->entries[i].result = (sk_reservation_e) sk_wire_read_u32(in, SK_RESERVATION_VOID);
        batch->entries[i].partial_mask = has_partial_mask(&batch->entries[i])
                                             ? sk_wire_read_u32(in, get_all_lines_mask(order) - 1)
                                             : 0;
        sk_wire_require(in, order->state == SK_ORDER_PENDING &&
                                sk_id_get_sale(&order->id) == sk_batch_get_sale(batch));
    }
}

bool
sk_batch_decode(sk_text_t value, sk_batch_t *batch)
{
    sk_reader_t in = {.rest = value};
    sk_batch_read(&in, batch);
    return sk_wire_is_complete(&in);
}

void
sk_batch_free(sk_batch_t *batch)
{
    free(batch->entries);
    *batch = (sk_batch_t){};
}

bool
sk_hold_is_for_order(sk_text_t hold, const sk_id_t *id)
{
    return hold.len >= sizeof(id->bytes) && memcmp(hold.data, id->bytes, sizeof(id->bytes)) == 0;
}

/* Replays the decrements of `order`, each of which fails independently. Returns those that did not.
 */
static uint32_t
replay_decrements(const sk_order_t *order, sk_counters_t *counters)
{
    uint32_t mask = 0;

    for (uint32_t i = 0; i < order->line_count; i++) {
        uint32_t *left = &counters->left[order->lines[i].item];
        if (*left >= order->lines[i].quantity) {
            *left -= order->lines[i].quantity;
            mask |= UINT32_C(1) << i;
        }
    }
    return mask;
}

bool
sk_batch_evaluate(sk_batch_t *batch, sk_text_t snapshot, const sk_text_t *holds,
                  sk_counters_t *after)
{
    if (!sk_counters_decode(snapshot, after)) {
        return false;
    }
    for (uint32_t i = 0; i < batch->count; i++) {
        sk_batch_entry_t *entry = &batch->entries[i];
        uint32_t mask = replay_decrements(&entry->order, after);
        if (mask != get_all_lines_mask(&entry->order)) {
            entry->result = SK_RESERVATION_LOST;
            entry->partial_mask = mask;
            continue;
        }
        entry->result = sk_hold_is_for_order(holds[i], &entry->order.id) ? SK_RESERVATION_WON
                                                                         : SK_RESERVATION_VOID;
    }
    return true;
}
