/* A sale's record, counters and state. */
#include "core/model/sale.h"

#include <assert.h>
#include <ctype.h>
#include <endian.h>

#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/base/wire.h"
#include "core/model/item_name.h"

/* Covers the layout of all of a sale's keys. The worker rebuilds a sale of an older version. */
constexpr int RECORD_VERSION = 2;
constexpr int INITIALISED = 1;

bool
sk_sale_name_is_valid(sk_text_t name)
{
    for (size_t i = 0; i < name.len; i++) {
        unsigned char c = (unsigned char) name.data[i];
        if (!(c < 0x80 && isalnum(c)) && (i == 0 || (c != '.' && c != '_' && c != '-'))) {
            return false;
        }
    }
    return name.len > 0 && name.len <= SK_NAME_MAX;
}

void
sk_sale_encode(const sk_sale_t *sale, sk_buf_t *out)
{
    assert(sale->item_count <= SK_ITEMS_MAX);
    sk_wire_add_number(out, RECORD_VERSION);
    sk_wire_add_number(out, sale->number);
    sk_wire_add_number(out, sale->epoch);
    sk_wire_add_number(out, sale->instance);
    sk_wire_add_text(out, sk_text_from_string(sale->name));
    sk_wire_add_text(out, sk_text_from_string(sale->title));
    sk_wire_add_text(out, sk_text_from_string(sale->currency));
    sk_wire_add_text(out, sk_text_from_string(sale->pay_url));
    sk_wire_add_number(out, sale->hidden);
    sk_wire_add_number(out, (uint64_t) sale->starts_at_ms);
    sk_wire_add_number(out, (uint64_t) sale->ends_at_ms);
    sk_wire_add_number(out, sale->paused);
    sk_wire_add_number(out, sale->ended);
    sk_wire_add_number(out, sale->max_quantity);
    sk_wire_add_number(out, sale->max_lines);
    sk_wire_add_number(out, sale->max_units);
    sk_wire_add_number(out, sale->max_attempts);
    sk_wire_add_number(out, sale->gate);
    sk_wire_add_number(out, sale->token_ttl_ms);
    sk_wire_add_text(out, sk_text_from_string(sale->eligible));
    sk_wire_add_text(out, sk_text_from_string(sale->early_access));
    sk_wire_add_number(out, (uint64_t) sale->early_starts_at_ms);
    sk_wire_add_number(out, sale->allocation);
    if (sale->allocation == SK_ALLOCATION_DRAW) {
        sk_draw_encode(&sale->draw, out);
    }
    sk_wire_add_number(out, sale->item_count);
    for (uint32_t i = 0; i < sale->item_count; i++) {
        sk_wire_add_text(out, sk_text_from_string(sale->items[i].name));
        sk_wire_add_number(out, (uint64_t) sale->items[i].price);
        sk_wire_add_number(out, sale->items[i].stock);
        sk_wire_add_number(out, sale->items[i].limit);
        sk_wire_add_text(out, sk_text_from_string(sale->items[i].group));
    }
}

bool
sk_sale_decode(sk_text_t record, sk_sale_t *sale)
{
    sk_reader_t in = {.rest = record};

    sk_wire_require(&in, sk_wire_read_number(&in, UINT8_MAX) == RECORD_VERSION);
    sale->number = sk_wire_read_u32(&in, SK_SALE_NUMBER_MAX);
    sale->epoch = sk_wire_read_u32(&in, INT32_MAX);
    sale->instance = sk_wire_read_number(&in, UINT64_MAX);
    sk_wire_read_string(&in, sale->name, sizeof(sale->name));
    sk_wire_read_string(&in, sale->title, sizeof(sale->title));
    sk_wire_read_string(&in, sale->currency, sizeof(sale->currency));
    sk_wire_read_string(&in, sale->pay_url, sizeof(sale->pay_url));
    sale->hidden = sk_wire_read_u32(&in, 1);
    sale->starts_at_ms = sk_wire_read_i64(&in, SK_TIME_MAX_MS);
    sale->ends_at_ms = sk_wire_read_i64(&in, SK_TIME_MAX_MS);
    sale->paused = sk_wire_read_number(&in, 1);
    sale->ended = sk_wire_read_number(&in, 1);
    sale->max_quantity = sk_wire_read_u32(&in, SK_QUANTITY_MAX);
    sale->max_lines = sk_wire_read_u32(&in, SK_ORDER_LINES_MAX);
    sale->max_units = sk_wire_read_u32(&in, SK_QUANTITY_MAX);
    sale->max_attempts = sk_wire_read_u32(&in, SK_ATTEMPTS_MAX);
    sale->gate = sk_wire_read_u32(&in, SK_GATE_MAX);
    sale->token_ttl_ms = sk_wire_read_u32(&in, UINT32_MAX);
    sk_wire_read_string(&in, sale->eligible, sizeof(sale->eligible));
    sk_wire_read_string(&in, sale->early_access, sizeof(sale->early_access));
    sale->early_starts_at_ms = sk_wire_read_i64(&in, SK_TIME_MAX_MS);
    sale->allocation = (sk_allocation_e) sk_wire_read_u32(&in, SK_ALLOCATION_DRAW);
    sale->draw = (sk_draw_t){};
    if (sale->allocation == SK_ALLOCATION_DRAW) {
        sk_draw_read(&in, &sale->draw);
    }
    sale->item_index = nullptr;
    sale->item_count = sk_wire_read_u32(&in, SK_ITEMS_MAX);
    for (uint32_t i = 0; i < sale->item_count; i++) {
        sk_wire_read_string(&in, sale->items[i].name, sizeof(sale->items[i].name));
        sale->items[i].price = sk_wire_read_i64(&in, SK_PRICE_MAX);
        sale->items[i].stock = sk_wire_read_u32(&in, SK_STOCK_MAX);
        sale->items[i].limit = sk_wire_read_u32(&in, SK_QUANTITY_MAX);
        sk_wire_read_string(&in, sale->items[i].group, sizeof(sale->items[i].group));
    }
    /* Trailing bytes are fields of a later release; ignoring them allows a rolling upgrade. */
    return !in.failed && sale->item_count > 0 &&
           sk_sale_name_is_valid(sk_text_from_string(sale->name));
}

void
sk_sale_copy(sk_sale_t *destination, const sk_sale_t *source)
{
    memcpy(destination, source,
           offsetof(sk_sale_t, items) + source->item_count * sizeof(sk_item_t));
}

/* Returns the slot of the item called `name`, or else the empty slot that it would have. */
static size_t
find_index_slot(const sk_sale_t *sale, const sk_item_index_t *index, sk_text_t name)
{
    size_t slot = sk_hash_text(0, name) % SK_COUNT(index->slots);

    while (index->slots[slot] != 0 &&
           !sk_text_equals_string(name, sale->items[index->slots[slot] - 1].name)) {
        slot = (slot + 1) % SK_COUNT(index->slots);
    }
    return slot;
}

void
sk_sale_index_items(sk_sale_t *sale, sk_item_index_t *index)
{
    *index = (sk_item_index_t){};
    for (uint32_t i = 0; i < sale->item_count; i++) {
        sk_text_t name = sk_text_from_string(sale->items[i].name);
        index->slots[find_index_slot(sale, index, name)] = (uint16_t) (i + 1);
    }
    sale->item_index = index;
}

int
sk_sale_find_item(const sk_sale_t *sale, sk_text_t name)
{
    if (name.len == 0) {
        return SK_ITEM_NOT_FOUND;
    }
    if (sale->item_index != nullptr) {
        int number = sale->item_index->slots[find_index_slot(sale, sale->item_index, name)];
        if (number != 0) {
            return number - 1;
        }
    }
    int index = SK_ITEM_NOT_FOUND;
    for (uint32_t i = 0; i < sale->item_count; i++) {
        sk_text_t candidate = sk_text_from_string(sale->items[i].name);
        if (sk_text_equals(name, candidate)) {
            return (int) i;
        }
        if (sk_item_names_are_equivalent(name, candidate)) {
            index = index == SK_ITEM_NOT_FOUND ? (int) i : SK_ITEM_AMBIGUOUS;
        }
    }
    return index;
}

int
sk_sale_find_only_item(const sk_sale_t *sale)
{
    int index = SK_ITEM_NOT_FOUND;

    for (uint32_t i = 0; i < sale->item_count && index != SK_ITEM_AMBIGUOUS; i++) {
        if (!sk_item_is_removed(&sale->items[i])) {
            index = index == SK_ITEM_NOT_FOUND ? (int) i : SK_ITEM_AMBIGUOUS;
        }
    }
    return index;
}

uint64_t
sk_sale_sum_stock(const sk_sale_t *sale)
{
    uint64_t stock = 0;
    for (uint32_t i = 0; i < sale->item_count; i++) {
        stock += sale->items[i].stock;
    }
    return stock;
}

uint64_t
sk_sale_sum_left(const sk_sale_t *sale, const sk_counters_t *counters)
{
    uint64_t left = 0;
    for (uint32_t i = 0; i < sale->item_count; i++) {
        left += sk_sale_get_free_units(sale, counters, i);
    }
    return left;
}

uint32_t
sk_sale_get_unpaid_units(const sk_sale_t *sale, const sk_counters_t *counters, uint32_t item)
{
    /* Negative if the counters have added stock that a cached record lacks. */
    int64_t unpaid = (int64_t) sale->items[item].stock - counters->items[item].paid -
                     sk_sale_get_free_units(sale, counters, item);

    return unpaid > 0 ? (uint32_t) unpaid : 0;
}

uint64_t
sk_sale_sum_waiting(const sk_sale_t *sale, const sk_counters_t *counters)
{
    uint64_t waiting = 0;
    for (uint32_t i = 0; i < sale->item_count; i++) {
        waiting += counters->items[i].waiting;
    }
    return waiting;
}

const char *
sk_allocation_get_name(sk_allocation_e allocation)
{
    static const char *const names[] = {
        [SK_ALLOCATION_INSTANT] = "instant",
        [SK_ALLOCATION_QUEUE] = "queue",
        [SK_ALLOCATION_DRAW] = "draw",
    };
    return names[allocation];
}

void
sk_counters_encode(const sk_counters_t *counters, uint32_t item_count, sk_buf_t *out)
{
    assert(item_count <= SK_ITEMS_MAX);
    sk_buf_add_big_endian(out, INITIALISED, sizeof(uint32_t));
    sk_buf_add_big_endian(out, counters->paid, sizeof(uint32_t));
    for (uint32_t i = 0; i < item_count; i++) {
        sk_buf_add_big_endian(out, counters->left[i], sizeof(uint32_t));
        sk_buf_add_big_endian(out, counters->items[i].paid, sizeof(uint32_t));
        sk_buf_add_big_endian(out, counters->items[i].free, sizeof(uint32_t));
        sk_buf_add_big_endian(out, counters->items[i].waiting, sizeof(uint32_t));
        sk_buf_add_big_endian(out, counters->items[i].lost, sizeof(uint32_t));
    }
}

/* As in BITFIELD, a field past the end is zero. */
static uint32_t
read_field(sk_text_t value, size_t index)
{
    uint32_t field = 0;
    if (value.len / sizeof(field) > index) {
        memcpy(&field, value.data + index * sizeof(field), sizeof(field));
    }
    return be32toh(field);
}

bool
sk_counters_are_initialized(sk_text_t value)
{
    return read_field(value, SK_COUNTER_MARK) == INITIALISED;
}

bool
sk_counters_decode_items(sk_text_t value, uint32_t item_count, sk_counters_t *counters)
{
    counters->paid = read_field(value, SK_COUNTER_PAID);
    for (size_t i = 0; i < item_count; i++) {
        counters->left[i] = read_field(value, SK_COUNTER_LEFT(i));
        counters->items[i] = (sk_item_counters_t){
            read_field(value, SK_COUNTER_ITEM_PAID(i)), read_field(value, SK_COUNTER_FREE(i)),
            read_field(value, SK_COUNTER_WAITING(i)), read_field(value, SK_COUNTER_LOST(i))};
    }
    return sk_counters_are_initialized(value);
}

bool
sk_counters_decode(sk_text_t value, sk_counters_t *counters)
{
    uint32_t item_count = 0;

    while (item_count < SK_ITEMS_MAX &&
           SK_COUNTER_LEFT(item_count) < value.len / sizeof(uint32_t)) {
        item_count++;
    }
    *counters = (sk_counters_t){};
    return sk_counters_decode_items(value, item_count, counters);
}

sk_sale_state_e
sk_sale_get_stock_state(const sk_sale_t *sale, const sk_counters_t *counters)
{
    for (uint32_t i = 0; i < sale->item_count; i++) {
        if (sk_sale_get_free_units(sale, counters, i) > 0) {
            return SK_SALE_OPEN;
        }
    }
    return counters->paid < sk_sale_sum_stock(sale) ? SK_SALE_ALL_HELD : SK_SALE_SOLD_OUT;
}

sk_sale_state_e
sk_sale_get_state(const sk_sale_t *sale, const sk_counters_t *counters, int64_t now_ms)
{
    if (sale->ended || (sale->ends_at_ms != 0 && now_ms >= sale->ends_at_ms)) {
        return SK_SALE_ENDED;
    }
    if (sale->paused) {
        return SK_SALE_PAUSED;
    }
    return now_ms < sale->starts_at_ms ? SK_SALE_UPCOMING : sk_sale_get_stock_state(sale, counters);
}

const char *
sk_sale_state_get_name(sk_sale_state_e state)
{
    static const char *const names[] = {
        [SK_SALE_UPCOMING] = "upcoming", [SK_SALE_OPEN] = "open",
        [SK_SALE_ALL_HELD] = "all_held", [SK_SALE_SOLD_OUT] = "sold_out",
        [SK_SALE_PAUSED] = "paused",     [SK_SALE_ENDED] = "ended",
    };
    return names[state];
}

static void
write_draw(sk_json_t *json, const sk_sale_t *sale)
{
    if (sale->allocation != SK_ALLOCATION_DRAW) {
        sk_json_write_string(json, "draw", nullptr);
        return;
    }
    sk_json_begin_object(json, "draw");
    sk_draw_write_members(json, &sale->draw);
    sk_json_end_object(json);
}

void
sk_item_write_settings(sk_json_t *json, const sk_item_t *item)
{
    sk_json_write_nonzero(json, "limit", item->limit);
    sk_json_write_string(json, "group", item->group[0] != '\0' ? item->group : nullptr);
}

void
sk_sale_write_members(sk_json_t *json, const sk_sale_t *sale, const sk_counters_t *counters,
                      int64_t now_ms)
{
    sk_json_write_string(json, "sale", sale->name);
    sk_json_write_string(json, "title", sale->title);
    sk_json_write_string(json, "state",
                         sk_sale_state_get_name(sk_sale_get_state(sale, counters, now_ms)));
    sk_json_write_string(json, "currency", sale->currency);
    sk_json_write_number(json, "stock", (int64_t) sk_sale_sum_stock(sale));
    sk_json_write_number(json, "left", (int64_t) sk_sale_sum_left(sale, counters));
    sk_json_begin_array(json, "items");
    for (uint32_t i = 0; i < sale->item_count; i++) {
        if (sk_item_is_removed(&sale->items[i])) {
            continue;
        }
        sk_json_begin_object(json, nullptr);
        sk_json_write_string(json, "item", sale->items[i].name);
        sk_json_write_number(json, "price", sale->items[i].price);
        sk_json_write_number(json, "stock", sale->items[i].stock);
        sk_json_write_number(json, "left", sk_sale_get_free_units(sale, counters, i));
        sk_json_write_number(json, "unpaid", sk_sale_get_unpaid_units(sale, counters, i));
        sk_json_write_number(json, "waiting", counters->items[i].waiting);
        sk_item_write_settings(json, &sale->items[i]);
        sk_json_end_object(json);
    }
    sk_json_end_array(json);
    sk_json_write_number(json, "max_quantity", sale->max_quantity);
    sk_json_write_number(json, "max_lines", sale->max_lines);
    sk_json_write_nonzero(json, "max_units", sale->max_units);
    sk_json_write_number(json, "max_attempts", sale->max_attempts);
    sk_json_write_bool(json, "gated", sk_sale_is_gated(sale));
    sk_json_write_string(json, "allocation", sk_allocation_get_name(sale->allocation));
    write_draw(json, sale);
    sk_json_write_time(json, "early_starts_at", sale->early_starts_at_ms);
    sk_json_write_time(json, "starts_at", sale->starts_at_ms);
    sk_json_write_time(json, "ends_at", sale->ends_at_ms);
    sk_json_write_time(json, "now", now_ms);
}
