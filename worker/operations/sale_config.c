#include "worker/operations/sale_config.h"

#include <assert.h>
#include <stdio.h>

#include "core/base/text.h"
#include "worker/operations/display_text.h"
#include "worker/operations/item_edits.h"
#include "worker/operations/setting_values.h"
#include "worker/runtime/log.h"

#define DEFAULT_ITEM_NAME "default"
constexpr int NO_PRICE = -1;
constexpr int DEFAULT_GRACE_DIVISOR = 3;

/* The functions that take a builder report invalid input through sk_fail and `field`. */
typedef struct {
    sk_sale_config_t *config;
    const sk_sale_input_t *input;
    int64_t now_ms;
    bool is_new_sale;
    int64_t default_price; /* for new items that have no price of their own */
    bool is_item_given[SK_ITEMS_MAX];
    char field[sizeof((sk_error_t){}.field)];
} config_builder_t;

static void
select_field(config_builder_t *builder, const char *key)
{
    snprintf(builder->field, sizeof(builder->field), "%s", key);
}

static void
select_item_field(config_builder_t *builder, size_t index)
{
    snprintf(builder->field, sizeof(builder->field), "items[%zu]", index);
}

static bool
add_item(config_builder_t *builder, const sk_item_input_t *input)
{
    sk_sale_t *sale = &builder->config->record;

    if (input->new_item_error != nullptr) {
        return sk_reject_value(input->name, input->new_item_error);
    }
    if (sale->item_count == SK_ITEMS_MAX) {
        return sk_fail("a sale has at most %d items%s", SK_ITEMS_MAX,
                       builder->is_new_sale ? "" : ", removed ones included");
    }
    sk_item_t *item = &sale->items[sale->item_count++];
    *item = (sk_item_t){.price = builder->default_price};
    if (!sk_item_set_name(item, input->name)) {
        return false;
    }
    if (input->stock.data == nullptr || (input->price.data == nullptr && item->price == NO_PRICE)) {
        return sk_reject_value(input->name,
                               builder->is_new_sale
                                   ? "needs a stock, and a price of its own or the sale's"
                                   : "is not an item of this sale; to add it, give its stock and "
                                     "price, as in NAME=N@PRICE");
    }
    return true;
}

static bool
apply_item(config_builder_t *builder, const sk_item_input_t *input)
{
    sk_sale_t *sale = &builder->config->record;
    int index = sk_sale_find_item(sale, input->name);
    int64_t stock = 0;

    if (index == SK_ITEM_AMBIGUOUS) {
        return sk_reject_value(input->name, "matches several items; copy one name exactly");
    }
    if (index == SK_ITEM_NOT_FOUND) {
        index = (int) sale->item_count;
        if (!add_item(builder, input)) {
            return false;
        }
    }
    assert(index < SK_ITEMS_MAX);
    sk_item_t *item = &sale->items[index];
    if (builder->is_item_given[index]) {
        return sk_fail("\"%s\" is given twice; it is the item \"%s\"",
                       sk_sanitize_for_display(input->name).text, item->name);
    }
    builder->is_item_given[index] = true;
    if (input->stock.data != nullptr) {
        if (!sk_parse_count(input->stock, 0, SK_STOCK_MAX, &stock)) {
            return false;
        }
        item->stock = (uint32_t) stock;
        builder->config->is_stock_given[index] = true;
    }
    return (input->price.data == nullptr ||
            sk_parse_price(input->price, sale->currency, &item->price)) &&
           (input->limit.data == nullptr || sk_item_set_limit(item, input->limit)) &&
           (input->group.data == nullptr || sk_item_set_group(item, input->group));
}

static bool
apply_items(config_builder_t *builder)
{
    const sk_item_input_t *items = builder->input->items;

    for (size_t i = 0; i < builder->input->item_count; i++) {
        select_item_field(builder, i);
        if (!apply_item(builder, &items[i])) {
            return false;
        }
    }
    return true;
}

static bool
apply_single_item_stock(config_builder_t *builder, sk_text_t stock)
{
    const sk_sale_t *sale = &builder->config->record;

    if (builder->input->item_count > 0 || sk_sale_find_only_item(sale) == SK_ITEM_AMBIGUOUS) {
        return sk_fail("is for a sale of one item; give each item its own stock instead");
    }
    if (builder->is_new_sale && builder->default_price == NO_PRICE) {
        select_field(builder, "price");
        return sk_fail("is required");
    }
    const char *name =
        builder->is_new_sale ? DEFAULT_ITEM_NAME : sale->items[sk_sale_find_only_item(sale)].name;
    return apply_item(builder, &(sk_item_input_t){sk_text_from_string(name), .stock = stock});
}

static bool
apply_price_to_all_items(config_builder_t *builder, sk_text_t price)
{
    sk_sale_t *sale = &builder->config->record;

    if (!sk_parse_price(price, sale->currency, &builder->default_price)) {
        return false;
    }
    for (uint32_t i = 0; i < sale->item_count; i++) {
        sale->items[i].price = builder->default_price;
    }
    return true;
}

static bool
apply_item_edits(config_builder_t *builder, const sk_setting_t *setting, sk_text_t value)
{
    const sk_sale_input_t *input = builder->input;
    bool is_valid = value.data == nullptr ||
                    sk_apply_item_edit(builder->config, &(sk_item_edit_t){setting, value});
    bool is_given = value.data != nullptr;

    for (size_t i = 0; is_valid && i < input->item_edit_count; i++) {
        if (input->item_edits[i].setting == setting) {
            is_given = true;
            is_valid = sk_apply_item_edit(builder->config, &input->item_edits[i]);
        }
    }
    if (is_given && builder->is_new_sale &&
        (setting->type == SK_SETTING_ITEM_RENAME || setting->type == SK_SETTING_ITEM_REMOVAL)) {
        return sk_fail("is only for a sale that exists; see `seckill sale set`");
    }
    return is_valid;
}

static bool
apply_setting(config_builder_t *builder, const sk_setting_t *setting)
{
    sk_text_t value = builder->input->values[sk_setting_get_index(setting)];

    select_field(builder, setting->key);
    if (setting->type == SK_SETTING_ITEMS) {
        return apply_items(builder);
    }
    if (sk_setting_is_item_edit(setting)) {
        return apply_item_edits(builder, setting, value);
    }
    if (value.data == nullptr && builder->is_new_sale && setting->default_value != nullptr) {
        value = sk_text_from_string(setting->default_value);
    }
    if (value.data == nullptr) {
        return !(builder->is_new_sale && setting->is_required) ||
               sk_fail("is required: %s", setting->help);
    }
    if (setting->is_immutable && !builder->is_new_sale) {
        return sk_fail("cannot be changed after the sale is created");
    }
    switch (setting->type) {
    case SK_SETTING_PRICE:
        return apply_price_to_all_items(builder, value);
    case SK_SETTING_STOCK:
        return apply_single_item_stock(builder, value);
    default:
        return sk_parse_setting(setting, value, builder->now_ms, builder->config);
    }
}

static bool
check_total_stock(config_builder_t *builder)
{
    const sk_sale_t *sale = &builder->config->record;
    uint64_t total_stock = sk_sale_sum_stock(sale);

    if (builder->input->item_count > 0) {
        select_item_field(builder, builder->input->item_count - 1);
    } else {
        select_field(builder, "stock");
    }
    if (sale->item_count == 0) {
        return sk_fail("is required, unless the sale has items");
    }
    if (total_stock > SK_STOCK_MAX || (total_stock == 0 && builder->is_new_sale)) {
        return sk_fail("a sale needs from 1 to %d units in all, not %ju", SK_STOCK_MAX,
                       (uintmax_t) total_stock);
    }
    return true;
}

static bool
check_end_follows_start(config_builder_t *builder)
{
    const sk_sale_t *sale = &builder->config->record;
    char starts_at[SK_TIME_SIZE];
    char ends_at[SK_TIME_SIZE];

    if (sale->ends_at_ms == 0 || sale->ends_at_ms > sale->starts_at_ms) {
        return true;
    }
    bool is_end_given = sk_sale_input_get_value(builder->input, "ends").data != nullptr;
    select_field(builder, is_end_given ? "ends" : "starts");
    sk_text_format_time(starts_at, sale->starts_at_ms);
    sk_text_format_time(ends_at, sale->ends_at_ms);
    return sk_fail("the end, %s, must come after the start, %s", ends_at, starts_at);
}

static bool
is_given(const config_builder_t *builder, const char *key)
{
    return sk_sale_input_get_value(builder->input, key).data != nullptr;
}

/* `old_at_ms` is the draw's time before the input was applied; zero in a new sale. */
static bool
check_draw_time(config_builder_t *builder, int64_t old_at_ms)
{
    const sk_sale_t *sale = &builder->config->record;
    char draw_at[SK_TIME_SIZE];

    select_field(builder, "draw_at");
    sk_text_format_time(draw_at, sale->draw.at_ms);
    if (sale->draw.at_ms == 0) {
        return sk_fail("is required for a draw: a time, or +DURATION after the start");
    }
    if (sale->draw.at_ms != old_at_ms && old_at_ms != 0 && old_at_ms <= builder->now_ms) {
        return sk_fail("cannot be changed after the draw has closed");
    }
    if (sale->draw.at_ms != old_at_ms && sale->draw.at_ms < builder->now_ms) {
        return sk_fail("the draw, %s, is in the past", draw_at);
    }
    return (sale->draw.at_ms > sale->starts_at_ms &&
            (sale->ends_at_ms == 0 || sale->draw.at_ms < sale->ends_at_ms)) ||
           sk_fail("the draw, %s, must come after the start and before the end, since no unit is "
                   "allocated after the end",
                   draw_at);
}

/* Checks the settings that depend on the allocation, and turns a draw's default gate off. */
static bool
apply_allocation(config_builder_t *builder, int64_t old_draw_at_ms)
{
    sk_sale_t *sale = &builder->config->record;

    if (sale->allocation != SK_ALLOCATION_DRAW) {
        select_field(builder, sale->draw.at_ms != 0 ? "draw_at" : "draw_randomness");
        return (sale->draw.at_ms == 0 && !sale->draw.is_external) ||
               sk_fail("is only for a sale whose allocation is draw, not %s",
                       sk_allocation_get_name(sale->allocation));
    }
    if (is_given(builder, "gate") && sale->gate != 0) {
        select_field(builder, "gate");
        return sk_fail("a draw has no gate, because a full gate would reward speed");
    }
    sale->gate = 0;
    return check_draw_time(builder, old_draw_at_ms);
}

static bool
check_early_access(config_builder_t *builder)
{
    const sk_sale_t *sale = &builder->config->record;
    bool has_condition = sale->early_access[0] != '\0';
    char early_starts_at[SK_TIME_SIZE];
    char starts_at[SK_TIME_SIZE];

    select_field(builder, has_condition ? "early_starts" : "early_access");
    if (has_condition != (sale->early_starts_at_ms != 0)) {
        return sk_fail("is required, because early access needs both a claim and a start");
    }
    sk_text_format_time(early_starts_at, sale->early_starts_at_ms);
    sk_text_format_time(starts_at, sale->starts_at_ms);
    return !has_condition || sale->early_starts_at_ms < sale->starts_at_ms ||
           sk_fail("the early start, %s, must come before the start, %s", early_starts_at,
                   starts_at);
}

static bool
apply_input(config_builder_t *builder, sk_error_t *error)
{
    sk_sale_config_t *config = builder->config;
    bool uses_default_grace = config->grace_ms == config->pay_within_ms / DEFAULT_GRACE_DIVISOR &&
                              sk_sale_input_get_value(builder->input, "grace").data == nullptr;
    int64_t old_draw_at_ms = config->record.draw.at_ms;
    bool is_valid = true;

    assert(builder->input->item_count <= SK_ITEMS_MAX);
    builder->default_price = NO_PRICE;
    for (size_t i = 0; is_valid && i < sk_setting_count; i++) {
        is_valid = apply_setting(builder, &sk_sale_settings[i]);
    }
    if (uses_default_grace) {
        config->grace_ms = config->pay_within_ms / DEFAULT_GRACE_DIVISOR;
    }
    return (is_valid && check_total_stock(builder) && check_end_follows_start(builder) &&
            check_early_access(builder) && apply_allocation(builder, old_draw_at_ms)) ||
           sk_error_set(error, SK_ERROR_INVALID_INPUT, builder->field, "%s", sk_get_error());
}

sk_text_t
sk_sale_input_get_value(const sk_sale_input_t *input, const char *key)
{
    const sk_setting_t *setting = sk_setting_find(sk_text_from_string(key));

    assert(setting != nullptr);
    return input->values[sk_setting_get_index(setting)];
}

bool
sk_sale_config_create(sk_sale_config_t *config, sk_text_t name, const sk_sale_input_t *input,
                      int64_t now_ms, sk_error_t *error)
{
    if (name.data == nullptr) {
        return sk_error_set(error, SK_ERROR_INVALID_INPUT, SK_SALE_NAME_KEY, "is required");
    }
    if (!sk_sale_name_is_valid(name)) {
        return sk_error_set(error, SK_ERROR_INVALID_INPUT, SK_SALE_NAME_KEY,
                            "\"%s\" cannot name a sale: use up to %d ASCII letters, digits, dots, "
                            "dashes and underscores, starting with a letter or digit; the title "
                            "accepts any text",
                            sk_sanitize_for_display(name).text, SK_NAME_MAX);
    }
    memset(config, 0, offsetof(sk_sale_config_t, record.items));
    memcpy(config->record.name, name.data, name.len);
    memcpy(config->record.title, name.data, name.len);
    return apply_input(&(config_builder_t){config, input, now_ms, .is_new_sale = true}, error);
}

bool
sk_sale_config_update(sk_sale_config_t *config, const sk_sale_input_t *input, int64_t now_ms,
                      sk_error_t *error)
{
    return apply_input(&(config_builder_t){config, input, now_ms, .is_new_sale = false}, error);
}
