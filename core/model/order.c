/* An order's id, encoding and JSON. */
#include "core/model/order.h"

#include <assert.h>
#include <ctype.h>

#include "core/base/text.h"

/*
 * The number after the id is VERSION_TAG_BASE plus the version. Version 1 has no tag: its number
 * is the state, which is below the base, so its reader refuses every later version.
 */
constexpr int VERSION_TAG_BASE = 64;
constexpr int VERSION = 2;

/* Without i, l, o and u, which people misread; in ASCII order. */
[[gnu::nonstring]] static const char id_digits[32] = "0123456789abcdefghjkmnpqrstvwxyz";

static const char *const state_names[] = {
    [SK_ORDER_PENDING] = "pending",   [SK_ORDER_UNPAID] = "unpaid",
    [SK_ORDER_PAID] = "paid",         [SK_ORDER_REFUNDED] = "refunded",
    [SK_ORDER_EXPIRED] = "expired",   [SK_ORDER_CANCELLED] = "cancelled",
    [SK_ORDER_REJECTED] = "rejected", [SK_ORDER_WAITING] = "waiting",
    [SK_ORDER_LOST] = "lost",
};

sk_id_t
sk_id_create(uint32_t sale, int64_t now_ms, const unsigned char random[SK_ID_RANDOM_BYTES])
{
    sk_id_t id;
    uint64_t head = (uint64_t) sale << 40 | ((uint64_t) now_ms & UINT64_C(0xffffffffff));

    for (size_t i = 0; i < sizeof(head); i++) {
        id.bytes[i] = (unsigned char) (head >> (56 - 8 * i));
    }
    memcpy(id.bytes + sizeof(head), random, SK_ID_RANDOM_BYTES);
    return id;
}

uint32_t
sk_id_get_sale(const sk_id_t *id)
{
    return (uint32_t) id->bytes[0] << 16 | (uint32_t) id->bytes[1] << 8 | id->bytes[2];
}

void
sk_id_format(const sk_id_t *id, char out[SK_ID_TEXT_LEN + 1])
{
    uint32_t bits = 0;
    unsigned bit_count = 0;

    for (size_t i = 0; i < sizeof(id->bytes); i++) {
        bits = bits << 8 | id->bytes[i];
        for (bit_count += 8; bit_count >= 5; bit_count -= 5) {
            *out++ = id_digits[bits >> (bit_count - 5) & 31];
        }
    }
    *out = '\0';
}

bool
sk_id_parse(sk_text_t text, sk_id_t *id)
{
    uint32_t bits = 0;
    unsigned bit_count = 0;
    size_t byte_count = 0;

    if (text.len != SK_ID_TEXT_LEN) {
        return false;
    }
    for (size_t i = 0; i < text.len; i++) {
        const char *digit =
            memchr(id_digits, tolower((unsigned char) text.data[i]), sizeof(id_digits));
        if (digit == nullptr) {
            return false;
        }
        bits = bits << 5 | (uint32_t) (digit - id_digits);
        bit_count += 5;
        if (bit_count >= 8) {
            bit_count -= 8;
            id->bytes[byte_count++] = (unsigned char) (bits >> bit_count);
        }
    }
    return true;
}

const char *
sk_order_state_get_name(sk_order_state_e state)
{
    return state_names[state];
}

bool
sk_order_state_parse(sk_text_t name, sk_order_state_e *state)
{
    for (size_t i = 0; i < SK_COUNT(state_names); i++) {
        if (sk_text_equals_string(name, state_names[i])) {
            *state = (sk_order_state_e) i;
            return true;
        }
    }
    return false;
}

void
sk_order_add_line(sk_order_t *order, sk_order_line_t line)
{
    assert(order->line_count < SK_ORDER_LINES_MAX);
    order->lines[order->line_count++] = line;
    order->quantity += line.quantity;
    order->amount += line.amount;
}

void
sk_order_encode(const sk_order_t *order, sk_buf_t *out)
{
    sk_buf_add(out, order->id.bytes, sizeof(order->id.bytes));
    sk_wire_add_number(out, VERSION_TAG_BASE + VERSION);
    sk_wire_add_number(out, order->state);
    sk_wire_add_number(out, order->attempt);
    sk_wire_add_number(out, order->withdrawal_count);
    sk_wire_add_number(out, order->sequence);
    sk_wire_add_number(out, (uint64_t) order->rank);
    sk_wire_add_number(out, order->line_count);
    for (uint32_t i = 0; i < order->line_count; i++) {
        sk_wire_add_number(out, order->lines[i].item);
        sk_wire_add_number(out, order->lines[i].quantity);
        sk_wire_add_number(out, (uint64_t) order->lines[i].amount);
    }
    sk_wire_add_number(out, (uint64_t) order->created_at_ms);
    sk_wire_add_number(out, (uint64_t) order->pay_by_ms);
    sk_wire_add_text(out, sk_text_from_string(order->buyer));
    sk_wire_add_number(out, (uint64_t) order->refunded);
    sk_wire_add_number(out, order->is_refund_due);
    sk_wire_add_text(out, sk_text_from_string(order->pay_url));
}

/* Reads a line's item and quantity. The item must be new, and the total within the limit. */
static sk_order_line_t
read_line_units(sk_reader_t *in, const sk_order_t *order)
{
    sk_order_line_t line = {.item = sk_wire_read_u32(in, SK_ITEMS_MAX - 1)};

    line.quantity = sk_wire_read_u32(in, SK_QUANTITY_MAX - order->quantity);
    sk_wire_require(in, line.quantity > 0);
    for (uint32_t i = 0; i < order->line_count; i++) {
        sk_wire_require(in, order->lines[i].item != line.item);
    }
    return line;
}

static void
read_fields_v1(sk_reader_t *in, sk_order_t *order)
{
    sk_order_line_t line = read_line_units(in, order);

    order->attempt = sk_wire_read_u32(in, SK_ATTEMPTS_MAX);
    line.amount = sk_wire_read_i64(in, SK_AMOUNT_MAX);
    sk_order_add_line(order, line);
}

static void
read_fields_v2(sk_reader_t *in, sk_order_t *order)
{
    order->state = (sk_order_state_e) sk_wire_read_u32(in, SK_ORDER_LOST);
    order->attempt = sk_wire_read_u32(in, SK_ATTEMPTS_MAX);
    order->withdrawal_count = sk_wire_read_u32(in, SK_WITHDRAWALS_MAX);
    order->sequence = sk_wire_read_u32(in, INT32_MAX);
    order->rank = sk_wire_read_i64(in, SK_RANK_MAX);
    for (uint32_t count = sk_wire_read_u32(in, SK_ORDER_LINES_MAX); count > 0; count--) {
        sk_order_line_t line = read_line_units(in, order);
        line.amount = sk_wire_read_i64(in, SK_AMOUNT_MAX - order->amount);
        sk_order_add_line(order, line);
    }
}

void
sk_order_read(sk_reader_t *in, sk_order_t *order)
{
    memset(order, 0, offsetof(sk_order_t, lines[1]));
    sk_wire_read_bytes(in, order->id.bytes, sizeof(order->id.bytes));
    uint32_t tag = sk_wire_read_u32(in, VERSION_TAG_BASE + VERSION);
    if (tag <= SK_ORDER_REJECTED) {
        order->state = (sk_order_state_e) tag;
        read_fields_v1(in, order);
    } else {
        sk_wire_require(in, tag == VERSION_TAG_BASE + VERSION);
        read_fields_v2(in, order);
    }
    order->created_at_ms = sk_wire_read_i64(in, SK_TIME_MAX_MS);
    order->pay_by_ms = sk_wire_read_i64(in, SK_TIME_MAX_MS);
    sk_wire_read_string(in, order->buyer, sizeof(order->buyer));
    order->pay_url[0] = '\0';
    if (tag > VERSION_TAG_BASE) {
        order->refunded = sk_wire_read_i64(in, SK_AMOUNT_MAX);
        order->is_refund_due = sk_wire_read_number(in, 1);
        sk_wire_read_string(in, order->pay_url, sizeof(order->pay_url));
    }
    sk_wire_require(in, order->line_count > 0 && order->attempt > 0 && order->buyer[0] != '\0');
}

bool
sk_order_decode(sk_text_t value, sk_order_t *order)
{
    sk_reader_t in = {.rest = value};
    sk_order_read(&in, order);
    return sk_wire_is_complete(&in);
}

/* An item added a moment ago may be missing from a cached record. */
static const char *
get_item_name(const sk_sale_t *sale, const sk_order_line_t *line)
{
    return line->item < sale->item_count ? sale->items[line->item].name : "";
}

bool
sk_order_format_pay_url(const sk_order_t *order, const sk_sale_t *sale, sk_buf_t *out)
{
    char id[SK_ID_TEXT_LEN + 1];

    if (order->pay_url[0] != '\0') {
        sk_buf_add_string(out, order->pay_url);
        return true;
    }
    sk_id_format(&order->id, id);
    for (sk_text_t rest = sk_text_from_string(sale->pay_url); rest.len > 0;) {
        if (sk_text_skip_prefix(&rest, "{id}")) {
            sk_buf_add_string(out, id);
        } else if (sk_text_skip_prefix(&rest, "{sale}")) {
            sk_text_add_percent_encoded(out, sk_text_from_string(sale->name));
        } else if (sk_text_skip_prefix(&rest, "{item}")) {
            sk_text_add_percent_encoded(
                out, sk_text_from_string(order->line_count == 1 ? get_item_name(sale, order->lines)
                                                                : ""));
        } else if (sk_text_skip_prefix(&rest, "{quantity}")) {
            sk_buf_add_decimal(out, order->quantity);
        } else if (sk_text_skip_prefix(&rest, "{amount}")) {
            sk_buf_add_decimal(out, order->amount);
        } else if (sk_text_skip_prefix(&rest, "{currency}")) {
            sk_text_add_percent_encoded(out, sk_text_from_string(sale->currency));
        } else if (rest.data[0] == '{') {
            return false;
        } else {
            size_t len = strcspn(rest.data, "{");
            sk_buf_add(out, rest.data, len);
            rest = (sk_text_t){rest.data + len, rest.len - len};
        }
    }
    return true;
}

static void
write_lines(sk_json_t *json, const sk_order_t *order, const sk_sale_t *sale)
{
    sk_json_begin_array(json, "lines");
    for (const sk_order_line_t *line = order->lines; line < order->lines + order->line_count;
         line++) {
        sk_json_begin_object(json, nullptr);
        sk_json_write_string(json, "item", get_item_name(sale, line));
        sk_json_write_number(json, "quantity", line->quantity);
        sk_json_write_number(json, "amount", line->amount);
        sk_json_end_object(json);
    }
    sk_json_end_array(json);
}

void
sk_order_write_members(sk_json_t *json, const sk_order_t *order, const sk_sale_t *sale,
                       int64_t now_ms)
{
    char id[SK_ID_TEXT_LEN + 1];
    char storage[SK_PAY_URL_MAX];
    sk_buf_t url = SK_BUF_ON(storage);
    bool has_url = sk_order_has_pay_url(order, sale) && sk_order_format_pay_url(order, sale, &url);

    sk_id_format(&order->id, id);
    sk_json_write_string(json, "id", id);
    sk_json_write_string(json, "sale", sale->name);
    sk_json_write_string(json, "item",
                         order->line_count == 1 ? get_item_name(sale, order->lines) : nullptr);
    sk_json_write_string(json, "state", sk_order_state_get_name(order->state));
    sk_json_write_number(json, "quantity", order->quantity);
    sk_json_write_number(json, "amount", order->amount);
    write_lines(json, order, sale);
    sk_json_write_string(json, "currency", sale->currency);
    sk_json_write_number(json, "refunded", order->refunded);
    sk_json_write_bool(json, "refund_due", order->is_refund_due);
    sk_json_write_number(json, "attempts_used", sk_order_count_used_attempts(order));
    sk_json_write_time(json, "created_at", order->created_at_ms);
    sk_json_write_time(json, "pay_by", order->pay_by_ms);
    sk_json_write_text(json, "pay_url", has_url ? sk_buf_get_text(&url) : (sk_text_t){});
    sk_json_write_time(json, "now", now_ms);
    json->out->failed |= url.failed;
    sk_buf_free(&url);
}
