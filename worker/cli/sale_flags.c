#include "worker/cli/sale_flags.h"

#include "core/base/text.h"
#include "worker/operations/display_text.h"

/* Detects a value such as S=1,M=2, whose first `name_len` bytes would be read as one name. */
static bool
looks_like_item_list(const char *value, size_t name_len)
{
    static const char *const separators[] = {",", ";", " ", "|", "/", "，", "；", "、"};

    for (const char *equals = strchr(value, '='); equals < value + name_len;
         equals = strchr(equals + 1, '=')) {
        size_t number_len = strspn(equals + 1, "0123456789@.");
        sk_text_t rest = sk_text_from_string(equals + 1 + number_len);
        for (size_t i = 0; number_len > 0 && i < SK_COUNT(separators); i++) {
            if (sk_text_skip_prefix(&rest, separators[i])) {
                return true;
            }
        }
    }
    return false;
}

/* Parses NAME=N, NAME=N@PRICE or NAME=@PRICE. NAME may contain '=' and '@'. */
static bool
parse_item_flag(const char *value, sk_item_input_t *item, sk_error_t *error)
{
    const char *equals = strrchr(value, '=');

    if (equals == nullptr || equals[1] == '\0') {
        return sk_error_set(error, SK_ERROR_INVALID_INPUT, "items",
                            "\"%s\" is not NAME=N or NAME=N@PRICE", sk_sanitize_string(value).text);
    }
    const char *stock = equals + 1;
    size_t stock_len = strcspn(stock, "@");
    item->name = (sk_text_t){value, (size_t) (equals - value)};
    if (stock_len > 0) {
        item->stock = (sk_text_t){stock, stock_len};
    }
    if (stock[stock_len] == '@') {
        item->price = sk_text_from_string(stock + stock_len + 1);
    }
    if (looks_like_item_list(value, item->name.len)) {
        item->new_item_error = "looks like a list; repeat --item for each item";
    }
    return true;
}

bool
sk_read_sale_flags(const sk_args_t *args, sk_sale_input_t *input, sk_error_t *error)
{
    *input = (sk_sale_input_t){.item_count = args->item_count,
                               .item_edits = args->item_edits,
                               .item_edit_count = args->item_edit_count};
    for (size_t i = 0; i < sk_setting_count; i++) {
        if (args->settings[i] != nullptr && !sk_setting_is_item_edit(&sk_sale_settings[i])) {
            input->values[i] = sk_text_from_string(
                sk_sale_settings[i].type == SK_SETTING_BOOLEAN ? "true" : args->settings[i]);
        }
    }
    for (size_t i = 0; i < args->item_count; i++) {
        if (!parse_item_flag(args->items[i], &input->items[i], error)) {
            return false;
        }
    }
    return true;
}
