/* The format of queued messages. */
#include "core/protocol/message.h"

#include "core/base/text.h"

constexpr int MESSAGE_VERSION = 1;

void
sk_message_begin(sk_buf_t *out, int64_t sent_at_ms)
{
    sk_wire_add_number(out, MESSAGE_VERSION);
    sk_wire_add_number(out, (uint64_t) sent_at_ms);
}

void
sk_message_append_part(sk_buf_t *out, const sk_part_t *part)
{
    sk_wire_add_number(out, part->kind);
    switch (part->kind) {
    case SK_PART_ORDERS:
        sk_batch_encode(&part->batch, out);
        break;
    case SK_PART_PAYMENT:
        sk_notification_encode(&part->notification, out);
        break;
    case SK_PART_CANCEL:
        sk_buf_add(out, part->cancel.order.bytes, sizeof(part->cancel.order.bytes));
        sk_wire_add_number(out, part->cancel.by_operator);
        sk_wire_add_number(out, part->cancel.restock);
        break;
    case SK_PART_EXPIRE:
        sk_wire_add_number(out, part->expire.sale);
        sk_wire_add_number(out, (uint64_t) part->expire.expiry);
        break;
    case SK_PART_BARRIER:
        sk_wire_add_number(out, part->barrier.sale);
        sk_wire_add_number(out, part->barrier.epoch);
        break;
    case SK_PART_PAY_URL:
        sk_buf_add(out, part->pay_url.order.bytes, sizeof(part->pay_url.order.bytes));
        sk_wire_add_text(out, sk_text_from_string(part->pay_url.url));
        break;
    case SK_PART_RESTOCK:
        sk_buf_add(out, part->restock.bytes, sizeof(part->restock.bytes));
        break;
    case SK_PART_CLOCK:
        sk_wire_add_number(out, part->clock.sale);
        sk_wire_add_number(out, (uint64_t) part->clock.now_ms);
        break;
    }
}

sk_reader_t
sk_message_open(sk_text_t message, int64_t *sent_at_ms)
{
    sk_reader_t in = {.rest = message};

    sk_wire_require(&in, sk_wire_read_number(&in, UINT8_MAX) == MESSAGE_VERSION);
    *sent_at_ms = sk_wire_read_i64(&in, SK_TIME_MAX_MS);
    sk_wire_require(&in, in.rest.len > 0);
    return in;
}

static void
read_evaluated_batch(sk_reader_t *in, sk_batch_t *batch)
{
    sk_batch_read(in, batch);
    for (uint32_t i = 0; i < batch->count && !in->failed; i++) {
        sk_wire_require(in, batch->entries[i].result != SK_RESERVATION_UNKNOWN);
    }
}

bool
sk_message_read_part(sk_reader_t *in, sk_part_t *part)
{
    if (in->failed || in->rest.len == 0) {
        return false;
    }
    part->kind = (sk_part_kind_e) sk_wire_read_u32(in, UINT8_MAX);
    switch (part->kind) {
    case SK_PART_ORDERS:
        read_evaluated_batch(in, &part->batch);
        break;
    case SK_PART_PAYMENT:
        sk_notification_read(in, &part->notification);
        break;
    case SK_PART_CANCEL:
        sk_wire_read_bytes(in, part->cancel.order.bytes, sizeof(part->cancel.order.bytes));
        part->cancel.by_operator = sk_wire_read_number(in, 1);
        part->cancel.restock = sk_wire_read_number(in, 1);
        break;
    case SK_PART_EXPIRE:
        part->expire.sale = sk_wire_read_u32(in, SK_SALE_NUMBER_MAX);
        part->expire.expiry = sk_wire_read_i64(in, INT64_MAX);
        break;
    case SK_PART_BARRIER:
        part->barrier.sale = sk_wire_read_u32(in, SK_SALE_NUMBER_MAX);
        part->barrier.epoch = sk_wire_read_u32(in, INT32_MAX);
        break;
    case SK_PART_PAY_URL:
        sk_wire_read_bytes(in, part->pay_url.order.bytes, sizeof(part->pay_url.order.bytes));
        sk_wire_read_string(in, part->pay_url.url, sizeof(part->pay_url.url));
        break;
    case SK_PART_RESTOCK:
        sk_wire_read_bytes(in, part->restock.bytes, sizeof(part->restock.bytes));
        break;
    case SK_PART_CLOCK:
        part->clock.sale = sk_wire_read_u32(in, SK_SALE_NUMBER_MAX);
        part->clock.now_ms = sk_wire_read_i64(in, SK_TIME_MAX_MS);
        break;
    default:
        in->failed = true;
    }
    if (in->failed) {
        sk_part_free(part);
    }
    return !in->failed;
}

void
sk_part_free(sk_part_t *part)
{
    if (part->kind == SK_PART_ORDERS) {
        sk_batch_free(&part->batch);
    }
}

uint32_t
sk_part_get_sale(const sk_part_t *part)
{
    switch (part->kind) {
    case SK_PART_ORDERS:
        return sk_batch_get_sale(&part->batch);
    case SK_PART_PAYMENT:
        return part->notification.has_order ? sk_id_get_sale(&part->notification.order) : 0;
    case SK_PART_CANCEL:
        return sk_id_get_sale(&part->cancel.order);
    case SK_PART_EXPIRE:
        return part->expire.sale;
    case SK_PART_BARRIER:
        return part->barrier.sale;
    case SK_PART_PAY_URL:
        return sk_id_get_sale(&part->pay_url.order);
    case SK_PART_RESTOCK:
        return sk_id_get_sale(&part->restock);
    case SK_PART_CLOCK:
        return part->clock.sale;
    }
    return 0;
}
