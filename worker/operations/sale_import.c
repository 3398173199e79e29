/* Uses yajl's callbacks rather than its tree, because errors need the offset of each key. */
#include "worker/operations/sale_import.h"

#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "core/base/text.h"
#include "worker/operations/display_text.h"
#include "worker/operations/suggestion.h"

typedef enum {
    ITEM_KEY_NAME,
    ITEM_KEY_STOCK,
    ITEM_KEY_PRICE,
    ITEM_KEY_LIMIT,
    ITEM_KEY_GROUP,
    ITEM_KEY_COUNT
} item_key_e;

/* A sale object's keys are the settings, followed by its name. */
constexpr int SALE_KEYS_MAX = SK_SETTINGS_MAX + 1;

/* The only valid nesting, from the outside in, which also bounds the depth. */
typedef enum {
    DEPTH_DOCUMENT,
    DEPTH_SALE_ARRAY,
    DEPTH_SALE,
    DEPTH_ITEM_ARRAY,
    DEPTH_ITEM
} depth_e;

/* An open JSON object. Offsets are in bytes, and point just past their token. */
typedef struct {
    size_t offset;
    size_t key_offsets[SALE_KEYS_MAX]; /* zero for a key that has not appeared */
    size_t key_index;                  /* of the latest key */
} object_state_t;

typedef struct {
    yajl_handle handle;
    int64_t now_ms;
    sk_sale_configs_t *configs; /* null if the document is one sale's object */
    sk_error_t *error;
    size_t error_offset; /* zero for the current offset */

    depth_e depth;
    object_state_t sale;
    object_state_t item;
    size_t item_offsets[SK_ITEMS_MAX];

    /* The current sale's input, and the copies of the strings that it borrows. */
    sk_text_t name;
    sk_sale_input_t input;
    char *strings[SALE_KEYS_MAX + SK_ITEMS_MAX * ITEM_KEY_COUNT];
    size_t string_count;
} parser_t;

#define reject_input(parser, field, ...)                                                           \
    sk_error_set((parser)->error, SK_ERROR_INVALID_INPUT, field, __VA_ARGS__)

static bool
fail_out_of_memory(parser_t *parser)
{
    return sk_error_set(parser->error, SK_ERROR_OUT_OF_MEMORY, nullptr, "out of memory");
}

static void
reset_sale_input(parser_t *parser)
{
    while (parser->string_count > 0) {
        free(parser->strings[--parser->string_count]);
    }
    parser->name = (sk_text_t){};
    parser->input = (sk_sale_input_t){};
}

/* Returns key number `index` of the innermost open object, or null after the last. */
static const char *
get_key(const parser_t *parser, size_t index)
{
    static const char *const item_keys[ITEM_KEY_COUNT + 1] = {"item",  "stock", "price",
                                                              "limit", "group", nullptr};

    if (parser->depth == DEPTH_ITEM) {
        return item_keys[index];
    }
    if (index < sk_setting_count) {
        return sk_sale_settings[index].key;
    }
    return index == sk_setting_count ? SK_SALE_NAME_KEY : nullptr;
}

static object_state_t *
get_current_object(parser_t *parser)
{
    return parser->depth == DEPTH_ITEM ? &parser->item : &parser->sale;
}

static const char *
get_current_key(parser_t *parser)
{
    return get_key(parser, get_current_object(parser)->key_index);
}

/* Whether the latest key of the sale object has this type, and no item object is open. */
static bool
is_in_setting(const parser_t *parser, sk_setting_type_e type)
{
    size_t index = parser->sale.key_index;

    return (parser->depth == DEPTH_SALE || parser->depth == DEPTH_ITEM_ARRAY) &&
           index < sk_setting_count && sk_sale_settings[index].type == type;
}

static bool
reject_value_type(parser_t *parser)
{
    if (parser->depth < DEPTH_SALE && parser->configs == nullptr) {
        return reject_input(parser, nullptr, "the body must be one JSON object");
    }
    if (parser->depth < DEPTH_SALE) {
        return reject_input(parser, nullptr,
                            "the file must hold an array of sales, as in [{\"sale\": ...}]");
    }
    return reject_input(parser, get_current_key(parser), "%s",
                        is_in_setting(parser, SK_SETTING_ITEMS)
                            ? "must be an array, as in [{\"item\": \"M\", \"stock\": 5}]"
                            : "must be a string or a number");
}

/* Returns the destination of the current key's value, or null if a scalar is not valid here. */
static sk_text_t *
find_destination(parser_t *parser)
{
    if (parser->depth == DEPTH_ITEM) {
        sk_item_input_t *item = &parser->input.items[parser->input.item_count];
        sk_text_t *members[ITEM_KEY_COUNT] = {&item->name, &item->stock, &item->price, &item->limit,
                                              &item->group};
        return members[parser->item.key_index];
    }
    if (parser->depth != DEPTH_SALE || is_in_setting(parser, SK_SETTING_ITEMS)) {
        return nullptr;
    }
    size_t index = parser->sale.key_index;
    return index < sk_setting_count ? &parser->input.values[index] : &parser->name;
}

static int
on_string(void *context, const unsigned char *text, size_t len)
{
    parser_t *parser = context;
    sk_text_t *destination = find_destination(parser);

    if (destination == nullptr) {
        return reject_value_type(parser);
    }
    char *copy = malloc(len + 1);
    if (copy == nullptr) {
        return fail_out_of_memory(parser);
    }
    parser->strings[parser->string_count++] = memcpy(copy, text, len);
    *destination = (sk_text_t){copy, len};
    return true;
}

static int
on_number(void *context, const char *text, size_t len)
{
    parser_t *parser = context;

    /* JSON output gives prices as numbers of minor units, so a number here is ambiguous. */
    if (is_in_setting(parser, SK_SETTING_PRICE) ||
        (parser->depth == DEPTH_ITEM && parser->item.key_index == ITEM_KEY_PRICE)) {
        return reject_input(parser, get_current_key(parser),
                            "write it as a string, such as \"99.00\"; a number could mean minor "
                            "units");
    }
    /* Tools that store every number as a float write 120.0. */
    if (len > 2 && memcmp(text + len - 2, ".0", 2) == 0) {
        len -= 2;
    }
    return on_string(parser, (const unsigned char *) text, len);
}

static int
on_null(void *context)
{
    parser_t *parser = context;

    return parser->depth == DEPTH_SALE || parser->depth == DEPTH_ITEM || reject_value_type(parser);
}

static int
on_boolean(void *context, int value)
{
    const char *text = value ? "true" : "false";

    return is_in_setting(context, SK_SETTING_BOOLEAN)
               ? on_string(context, (const unsigned char *) text, strlen(text))
               : reject_value_type(context);
}

static int
on_key(void *context, const unsigned char *text, size_t len)
{
    parser_t *parser = context;
    object_state_t *object = get_current_object(parser);
    sk_suggestion_t suggestion = {.input = {(const char *) text, len}};
    const char *key;

    for (size_t i = 0; (key = get_key(parser, i)) != nullptr; i++) {
        if (sk_text_equals_string(suggestion.input, key)) {
            bool is_duplicate = object->key_offsets[i] != 0;
            object->key_index = i;
            object->key_offsets[i] = yajl_get_bytes_consumed(parser->handle);
            return !is_duplicate ||
                   reject_input(parser, nullptr, "the key \"%s\" is given twice", key);
        }
        sk_suggestion_add_candidate(&suggestion, "", key);
    }
    return reject_input(parser, nullptr, "unknown key \"%s\"%s",
                        sk_sanitize_for_display(suggestion.input).text,
                        sk_suggestion_get_hint(&suggestion, "; see `seckill sale import --help`"));
}

static int
on_array_start(void *context)
{
    parser_t *parser = context;

    if (parser->depth != DEPTH_DOCUMENT &&
        (parser->depth != DEPTH_SALE || !is_in_setting(parser, SK_SETTING_ITEMS))) {
        return reject_value_type(parser);
    }
    parser->depth++;
    return true;
}

static int
on_array_end(void *context)
{
    parser_t *parser = context;

    parser->depth--;
    return parser->depth != DEPTH_DOCUMENT || parser->configs->count > 0 ||
           reject_input(parser, nullptr, "the file has no sales");
}

static int
on_object_start(void *context)
{
    parser_t *parser = context;

    if (parser->depth == DEPTH_SALE_ARRAY && parser->configs != nullptr &&
        parser->configs->count == SK_SALES_MAX) {
        return reject_input(parser, nullptr, "a file has at most %d sales", SK_SALES_MAX);
    }
    if (parser->depth == DEPTH_ITEM_ARRAY && parser->input.item_count == SK_ITEMS_MAX) {
        return reject_input(parser, nullptr, "a sale has at most %d items", SK_ITEMS_MAX);
    }
    if (parser->depth != DEPTH_SALE_ARRAY && parser->depth != DEPTH_ITEM_ARRAY) {
        return reject_value_type(parser);
    }
    parser->depth++;
    *get_current_object(parser) =
        (object_state_t){.offset = yajl_get_bytes_consumed(parser->handle)};
    return true;
}

/* Returns the offset of the current sale's `field`, or of the sale if the field is missing. */
static size_t
find_field_offset(const parser_t *parser, const char *field)
{
    const char *subscript = strchr(field, '[');

    if (subscript != nullptr) {
        return parser->item_offsets[strtoul(subscript + 1, nullptr, 10)];
    }
    const sk_setting_t *setting = sk_setting_find(sk_text_from_string(field));
    size_t key_index = setting != nullptr ? sk_setting_get_index(setting) : sk_setting_count;
    size_t offset = parser->sale.key_offsets[key_index];
    return offset != 0 ? offset : parser->sale.offset;
}

static bool
check_name_is_unique(parser_t *parser)
{
    for (size_t i = 0; i < parser->configs->count; i++) {
        const char *name = parser->configs->at[i].record.name;
        if (sk_text_equals_string(parser->name, name)) {
            return reject_input(parser, SK_SALE_NAME_KEY, "\"%s\" is in the file twice", name);
        }
    }
    return true;
}

static bool
finish_sale(parser_t *parser)
{
    sk_sale_configs_t *configs = parser->configs;

    /* Built in place, so that the unused items of each sale cost no memory. */
    configs->memory.len = configs->count * sizeof(sk_sale_config_t);
    bool has_room = sk_list_reserve(configs, 1);
    if (!has_room) {
        return fail_out_of_memory(parser);
    }
    if (!check_name_is_unique(parser) ||
        !sk_sale_config_create(&configs->at[configs->count], parser->name, &parser->input,
                               parser->now_ms, parser->error)) {
        parser->error_offset = find_field_offset(parser, parser->error->field);
        return false;
    }
    configs->count++;
    reset_sale_input(parser);
    return true;
}

static bool
finish_item(parser_t *parser)
{
    size_t index = parser->input.item_count++;

    parser->item_offsets[index] = parser->item.offset;
    return parser->input.items[index].name.data != nullptr ||
           reject_input(parser, nullptr, "an item needs a name, under the key \"item\"");
}

static int
on_object_end(void *context)
{
    parser_t *parser = context;

    return parser->depth-- == DEPTH_ITEM ? finish_item(parser)
                                         : parser->configs == nullptr || finish_sale(parser);
}

static void
set_syntax_error(parser_t *parser)
{
    unsigned char *message = yajl_get_error(parser->handle, 0, nullptr, 0);
    sk_text_t reason = sk_text_trim(sk_text_from_string((const char *) message));

    reject_input(parser, nullptr, "not JSON in UTF-8 (%.*s)", (int) reason.len, reason.data);
    yajl_free_error(parser->handle, message);
}

/* Prefixes the message with the line and column that precede `offset`, and with the field. */
static void
add_error_location(sk_error_t *error, sk_text_t document, size_t offset)
{
    size_t line = 1;
    size_t column = 0;

    for (size_t i = 0; i < offset && i < document.len; i++) {
        bool starts_line = i > 0 && document.data[i - 1] == '\n';
        bool is_utf8_continuation = (document.data[i] & 0xc0) == 0x80;
        line += starts_line;
        column = (starts_line ? 0 : column) + !is_utf8_continuation;
    }
    sk_error_set(error, error->code, error->field, "line %zu, column %zu: %s%s%s", line,
                 column > 0 ? column : 1, error->field, error->field[0] != '\0' ? ": " : "",
                 error->message);
}

/* On failure, leaves the offset of the error in `parser`. */
static bool
parse_document(parser_t *parser, sk_text_t document)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object_start,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array_start,
        .yajl_end_array = on_array_end,
    };

    parser->handle = yajl_alloc(&callbacks, nullptr, parser);
    yajl_status status =
        yajl_parse(parser->handle, (const unsigned char *) document.data, document.len);
    if (parser->error_offset == 0) {
        parser->error_offset = yajl_get_bytes_consumed(parser->handle);
    }
    if (status == yajl_status_ok) {
        status = yajl_complete_parse(parser->handle);
    }
    if (status == yajl_status_error) {
        set_syntax_error(parser);
    }
    yajl_free(parser->handle);
    return status == yajl_status_ok;
}

bool
sk_parse_sales_json(sk_text_t document, int64_t now_ms, sk_sale_configs_t *configs,
                    sk_error_t *error)
{
    parser_t parser = {.now_ms = now_ms, .configs = configs, .error = error};

    (void) sk_text_skip_prefix(&document, "\xef\xbb\xbf");
    bool is_parsed = parse_document(&parser, document);
    if (!is_parsed) {
        add_error_location(error, document, parser.error_offset);
    }
    reset_sale_input(&parser);
    return is_parsed;
}

bool
sk_parse_sale_json(sk_text_t document, sk_sale_input_f *on_input, void *context, sk_error_t *error)
{
    parser_t parser = {.depth = DEPTH_SALE_ARRAY, .error = error};
    bool succeeded = parse_document(&parser, sk_text_trim(document)) &&
                     on_input(context, parser.name, &parser.input);

    reset_sale_input(&parser);
    return succeeded;
}
