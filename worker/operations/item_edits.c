#include "worker/operations/item_edits.h"

#include "core/base/text.h"
#include "core/model/item_name.h"
#include "worker/operations/display_text.h"
#include "worker/operations/setting_values.h"
#include "worker/runtime/log.h"

static bool
parse_name(sk_text_t text, char out[SK_NAME_MAX + 1])
{
    return sk_parse_plain_text(text, out, SK_NAME_MAX + 1) &&
           (sk_text_trim(text).len == text.len ||
            sk_reject_value(text, "starts or ends with a space"));
}

bool
sk_item_set_name(sk_item_t *item, sk_text_t name)
{
    return parse_name(name, item->name);
}

bool
sk_item_set_limit(sk_item_t *item, sk_text_t text)
{
    int64_t limit = 0;

    if (!sk_text_equals_string(text, "none") && !sk_parse_count(text, 1, SK_QUANTITY_MAX, &limit)) {
        return sk_fail("%s, or none", sk_get_error());
    }
    item->limit = (uint32_t) limit;
    return true;
}

bool
sk_item_set_group(sk_item_t *item, sk_text_t text)
{
    item->group[0] = '\0';
    return text.len == 0 || parse_name(text, item->group);
}

/* Splits NAME=VALUE at the last '=' that follows an item's name. Returns that item's index. */
static int
split_assignment(const sk_sale_t *sale, sk_text_t text, sk_text_t *value)
{
    for (size_t len = text.len; len-- > 0;) {
        int index = text.data[len] == '=' ? sk_sale_find_item(sale, (sk_text_t){text.data, len})
                                          : SK_ITEM_NOT_FOUND;
        if (index != SK_ITEM_NOT_FOUND) {
            *value = (sk_text_t){text.data + len + 1, text.len - len - 1};
            return index;
        }
    }
    return SK_ITEM_NOT_FOUND;
}

static bool
rename_item(sk_sale_t *sale, sk_item_t *item, sk_text_t name)
{
    for (const sk_item_t *other = sale->items; other < sale->items + sale->item_count; other++) {
        if (other != item && sk_item_names_are_equivalent(name, sk_text_from_string(other->name))) {
            return sk_fail("\"%s\" is already the name of the item \"%s\"",
                           sk_sanitize_for_display(name).text, other->name);
        }
    }
    return sk_item_set_name(item, name);
}

static bool
request_removal(sk_sale_config_t *config, int index)
{
    config->record.items[index].stock = 0;
    config->is_stock_given[index] = true;
    config->should_remove[index] = true;
    for (uint32_t i = 0; i < config->record.item_count; i++) {
        if (!config->should_remove[i] && !sk_item_is_removed(&config->record.items[i])) {
            return true;
        }
    }
    return sk_fail("a sale needs at least one item; end the sale instead");
}

bool
sk_apply_item_edit(sk_sale_config_t *config, const sk_item_edit_t *edit)
{
    sk_sale_t *sale = &config->record;
    sk_setting_type_e type = edit->setting->type;
    sk_text_t value = {};
    int index = type == SK_SETTING_ITEM_REMOVAL ? sk_sale_find_item(sale, edit->value)
                                                : split_assignment(sale, edit->value, &value);

    if (index == SK_ITEM_AMBIGUOUS) {
        return sk_reject_value(edit->value, "matches several items; copy one name exactly");
    }
    if (index < 0) {
        return sk_fail("\"%s\" is not %s, where NAME is an item of this sale",
                       sk_sanitize_for_display(edit->value).text, edit->setting->value_name);
    }
    switch (type) {
    case SK_SETTING_ITEM_RENAME:
        return rename_item(sale, &sale->items[index], value);
    case SK_SETTING_ITEM_LIMIT:
        return sk_item_set_limit(&sale->items[index], value);
    case SK_SETTING_ITEM_GROUP:
        return sk_item_set_group(&sale->items[index], value);
    default:
        return request_removal(config, index);
    }
}
