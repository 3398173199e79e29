/* The format of the change log. */
#include "core/protocol/change.h"

constexpr int PAYLOAD_VERSION = 1;

/* The wire format is unsigned, so a delta is written as a sign and a magnitude. */
static void
add_signed(sk_buf_t *out, int64_t number)
{
    sk_wire_add_number(out, number < 0);
    sk_wire_add_number(out, (uint64_t) (number < 0 ? -number : number));
}

static int64_t
read_signed(sk_reader_t *in)
{
    bool negative = sk_wire_read_number(in, 1);
    int64_t magnitude = sk_wire_read_i64(in, UINT32_MAX);
    return negative ? -magnitude : magnitude;
}

static void
add_event_fields(sk_buf_t *out, const sk_change_t *change)
{
    sk_wire_add_number(out, change->event);
    sk_wire_add_number(out, change->order != nullptr);
    if (change->order != nullptr) {
        sk_order_encode(change->order, out);
    }
    sk_wire_add_number(out, change->payment != nullptr);
    if (change->payment != nullptr) {
        sk_payment_encode(change->payment, out);
    }
}

static void
read_event_fields(sk_change_reader_t *reader, sk_change_t *change)
{
    sk_reader_t *in = &reader->in;

    change->event = (sk_event_e) sk_wire_read_u32(in, SK_EVENT_COUNT - 1);
    if (sk_wire_read_number(in, 1)) {
        sk_order_read(in, &reader->order);
        change->order = &reader->order;
    }
    if (sk_wire_read_number(in, 1)) {
        sk_payment_read(in, &reader->payment);
        change->payment = &reader->payment;
    }
    sk_wire_require(in, change->order != nullptr || change->kind == SK_CHANGE_EVENT);
}

void
sk_change_append(sk_buf_t *payload, const sk_change_t *change)
{
    if (payload->len == 0) {
        sk_wire_add_number(payload, SK_CHANGE_VERSION);
        sk_wire_add_number(payload, PAYLOAD_VERSION);
    }
    sk_wire_add_number(payload, change->kind);
    switch (change->kind) {
    case SK_CHANGE_VERSION:
        sk_wire_add_number(payload, PAYLOAD_VERSION);
        break;
    case SK_CHANGE_ORDER:
    case SK_CHANGE_EVENT:
    case SK_CHANGE_RELEASE:
    case SK_CHANGE_AMEND:
        add_event_fields(payload, change);
        break;
    case SK_CHANGE_SETTLE:
        sk_buf_add(payload, change->batch.bytes, sizeof(change->batch.bytes));
        break;
    case SK_CHANGE_COUNT:
        sk_wire_add_number(payload, change->item);
        add_signed(payload, change->left);
        add_signed(payload, change->paid);
        break;
    case SK_CHANGE_STOCK:
        sk_wire_add_number(payload, change->item);
        sk_wire_add_number(payload, change->stock);
        break;
    case SK_CHANGE_RECORD:
        sk_wire_add_text(payload, change->record);
        break;
    case SK_CHANGE_WAITING:
        sk_wire_add_number(payload, change->item);
        sk_wire_add_number(payload, change->free);
        sk_wire_add_number(payload, change->waiting);
        sk_wire_add_number(payload, change->lost);
        break;
    }
}

void
sk_change_append_record(sk_buf_t *payload, const sk_sale_t *sale)
{
    sk_buf_t record = {};

    sk_sale_encode(sale, &record);
    sk_change_append(payload, &(sk_change_t){SK_CHANGE_RECORD, .record = sk_buf_get_text(&record)});
    payload->failed |= record.failed;
    sk_buf_free(&record);
}

bool
sk_change_read_next(sk_change_reader_t *reader, sk_change_t *change)
{
    sk_reader_t *in = &reader->in;

    if (in->failed || in->rest.len == 0) {
        return false;
    }
    *change = (sk_change_t){.kind = (sk_change_kind_e) sk_wire_read_u32(in, SK_CHANGE_AMEND)};
    switch (change->kind) {
    case SK_CHANGE_VERSION:
        sk_wire_require(in, sk_wire_read_number(in, UINT8_MAX) == PAYLOAD_VERSION);
        break;
    case SK_CHANGE_ORDER:
    case SK_CHANGE_EVENT:
    case SK_CHANGE_RELEASE:
    case SK_CHANGE_AMEND:
        read_event_fields(reader, change);
        break;
    case SK_CHANGE_SETTLE:
        sk_wire_read_bytes(in, change->batch.bytes, sizeof(change->batch.bytes));
        break;
    case SK_CHANGE_COUNT:
        change->item = sk_wire_read_u32(in, SK_ITEMS_MAX - 1);
        change->left = read_signed(in);
        change->paid = read_signed(in);
        break;
    case SK_CHANGE_STOCK:
        change->item = sk_wire_read_u32(in, SK_ITEMS_MAX - 1);
        change->stock = sk_wire_read_u32(in, SK_STOCK_MAX);
        break;
    case SK_CHANGE_RECORD:
        change->record = sk_wire_read_text(in);
        break;
    case SK_CHANGE_WAITING:
        change->item = sk_wire_read_u32(in, SK_ITEMS_MAX - 1);
        change->free = sk_wire_read_u32(in, SK_STOCK_MAX);
        change->waiting = sk_wire_read_u32(in, INT32_MAX);
        change->lost = sk_wire_read_u32(in, INT32_MAX);
        break;
    }
    return !in->failed;
}

const char *
sk_event_get_name(sk_event_e event)
{
    static const char *const names[] = {
        [SK_EVENT_CREATED] = "order.created",
        [SK_EVENT_PAID] = "order.paid",
        [SK_EVENT_EXPIRED] = "order.expired",
        [SK_EVENT_CANCELLED] = "order.cancelled",
        [SK_EVENT_REFUNDED] = "order.refunded",
        [SK_EVENT_REFUND_DUE] = "payment.refund_due",
        [SK_EVENT_DRAWN] = "sale.drawn",
        [SK_EVENT_UNMATCHED] = "payment.unmatched",
        [SK_EVENT_PARTIALLY_REFUNDED] = "payment.partially_refunded",
        [SK_EVENT_REFUND_FAILED] = "payment.refund_failed",
        [SK_EVENT_DISPUTED] = "payment.disputed",
    };
    return names[event];
}

sk_event_e
sk_event_find(sk_text_t name)
{
    for (sk_event_e event = SK_EVENT_CREATED; event < SK_EVENT_COUNT; event++) {
        if (sk_text_equals_string(name, sk_event_get_name(event))) {
            return event;
        }
    }
    return SK_EVENT_NONE;
}
