#include "worker/operations/sale_import_csv.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "worker/operations/display_text.h"
#include "worker/operations/suggestion.h"

/* A key index is that of a setting, or one of these. */
enum {
    KEY_SALE = SK_SETTINGS_MAX,
    KEY_ITEM,
    KEY_COUNT
};

constexpr int COLUMNS_MAX = 2 * KEY_COUNT;
constexpr int NO_KEY = -1;
constexpr int CELL_MAX_BYTES = 1024;

/* The rows of one sale. It owns every text in `name` and `input`. */
typedef struct {
    sk_text_t name;
    sk_sale_input_t input;
    size_t first_row;
    size_t item_rows[SK_ITEMS_MAX];
} sale_rows_t;

typedef struct {
    sk_error_t *error;
    bool has_failed;
    char delimiter;
    int last_terminator;
    size_t row; /* from 1 */
    size_t column;
    bool has_cells; /* the current row has a cell that is not empty */
    bool has_header;
    int keys[COLUMNS_MAX];      /* of each column */
    sk_text_t cells[KEY_COUNT]; /* of the current row; owned until they are moved to a sale */
    SK_LIST(sale_rows_t) sales;
} parser_t;

#define reject_row(parser, format, ...)                                                            \
    ((parser)->has_failed = true,                                                                  \
     sk_error_set((parser)->error, SK_ERROR_INVALID_INPUT, nullptr, "row %zu: " format,            \
                  (parser)->row __VA_OPT__(, ) __VA_ARGS__))

static bool
fail_out_of_memory(parser_t *parser)
{
    parser->has_failed = true;
    return sk_error_set(parser->error, SK_ERROR_OUT_OF_MEMORY, nullptr, "out of memory");
}

/* Returns null for an index that no column can have. */
static const char *
get_key_name(int key)
{
    if (key >= KEY_SALE) {
        return key == KEY_SALE ? SK_SALE_NAME_KEY : "item";
    }
    return (size_t) key < sk_setting_count && sk_sale_settings[key].type != SK_SETTING_ITEMS
               ? sk_sale_settings[key].key
               : nullptr;
}

static bool
has_type(int key, sk_setting_type_e type)
{
    return (size_t) key < sk_setting_count && sk_sale_settings[key].type == type;
}

static sk_text_t
move_text(sk_text_t *text)
{
    sk_text_t moved = *text;

    *text = (sk_text_t){};
    return moved;
}

static void
free_texts(sk_text_t *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free((void *) move_text(&texts[i]).data);
    }
}

/* Ignores case, and reads a space or a dash as an underscore. */
static bool
read_header_cell(parser_t *parser, sk_text_t cell)
{
    char name[CELL_MAX_BYTES];
    sk_suggestion_t suggestion = {.input = {name, cell.len}};

    for (size_t i = 0; i < cell.len; i++) {
        unsigned char byte = (unsigned char) cell.data[i];
        name[i] = (char) (byte == ' ' || byte == '-' ? '_' : tolower(byte));
    }
    for (int key = 0; key < KEY_COUNT; key++) {
        if (get_key_name(key) == nullptr) {
            continue;
        }
        if (!sk_text_equals_string(suggestion.input, get_key_name(key))) {
            sk_suggestion_add_candidate(&suggestion, "", get_key_name(key));
            continue;
        }
        for (size_t column = 0; column < parser->column; column++) {
            if (parser->keys[column] == key) {
                return reject_row(parser, "the header \"%s\" is given twice", get_key_name(key));
            }
        }
        parser->keys[parser->column] = key;
        return true;
    }
    return reject_row(parser, "unknown header \"%s\"%s", sk_sanitize_for_display(cell).text,
                      sk_suggestion_get_hint(&suggestion, "; the first row must have the keys of "
                                                          "`seckill sale import --help`"));
}

/*
 * A spreadsheet writes TRUE for a boolean. It separates cells with semicolons where the decimal
 * mark is a comma; a comma before three digits stays, and is rejected as ambiguous.
 */
static void
normalize_value(const parser_t *parser, int key, char *value)
{
    char *comma = strchr(value, ',');
    char *point = strchr(value, '.');

    if (has_type(key, SK_SETTING_PRICE) && parser->delimiter == ';' && comma != nullptr &&
        strlen(comma + 1) < 3) {
        *comma = '.';
    }
    /* Tools that store every number as a float write 120.0. */
    if ((has_type(key, SK_SETTING_STOCK) || has_type(key, SK_SETTING_COUNT)) && point != nullptr &&
        strcmp(point, ".0") == 0) {
        *point = '\0';
    }
    for (; has_type(key, SK_SETTING_BOOLEAN) && *value != '\0'; value++) {
        *value = (char) tolower((unsigned char) *value);
    }
}

static bool
read_cell(parser_t *parser, sk_text_t cell)
{
    if (cell.len > CELL_MAX_BYTES || parser->column >= COLUMNS_MAX) {
        return reject_row(parser, "a row has at most %d cells, of at most %d bytes", COLUMNS_MAX,
                          CELL_MAX_BYTES);
    }
    if (!sk_text_is_utf8(cell) || memchr(cell.data, '\0', cell.len) != nullptr) {
        return reject_row(parser, "not UTF-8 text; save the file as \"CSV UTF-8\"");
    }
    if (!parser->has_header) {
        return read_header_cell(parser, cell);
    }
    int key = parser->keys[parser->column];
    if (key == NO_KEY) {
        return reject_row(parser, "column %zu has \"%s\", but no header", parser->column + 1,
                          sk_sanitize_for_display(cell).text);
    }
    char *value = strndup(cell.data, cell.len);
    if (value == nullptr) {
        return fail_out_of_memory(parser);
    }
    normalize_value(parser, key, value);
    parser->cells[key] = sk_text_from_string(value);
    return true;
}

static void
on_cell(void *data, size_t len, void *context)
{
    parser_t *parser = context;
    sk_text_t cell = len > 0 ? sk_text_trim((sk_text_t){data, len}) : (sk_text_t){};

    if (!parser->has_failed && cell.len > 0) {
        parser->has_cells = read_cell(parser, cell);
    }
    parser->column++;
}

/* Returns null after an error. */
static sale_rows_t *
find_or_add_sale(parser_t *parser)
{
    for (size_t i = parser->sales.count; i-- > 0;) {
        sale_rows_t *sale = &parser->sales.at[i];
        if (!sk_text_equals(sale->name, parser->cells[KEY_SALE])) {
            continue;
        }
        if (sale->input.item_count > 0 && parser->cells[KEY_ITEM].len > 0) {
            return sale;
        }
        reject_row(parser, "sale: \"%s\" is also in row %zu, so both rows need an item",
                   sk_sanitize_for_display(sale->name).text, sale->first_row);
        return nullptr;
    }
    if (parser->sales.count == SK_SALES_MAX) {
        reject_row(parser, "a file has at most %d sales", SK_SALES_MAX);
        return nullptr;
    }
    sk_list_add(&parser->sales, &(sale_rows_t){.first_row = parser->row});
    if (parser->sales.memory.failed) {
        fail_out_of_memory(parser);
        return nullptr;
    }
    sale_rows_t *sale = &parser->sales.at[parser->sales.count - 1];
    sale->name = move_text(&parser->cells[KEY_SALE]);
    return sale;
}

static sk_text_t
move_cell(parser_t *parser, const char *key)
{
    return move_text(
        &parser->cells[sk_setting_get_index(sk_setting_find(sk_text_from_string(key)))]);
}

static bool
add_item(parser_t *parser, sale_rows_t *sale)
{
    if (sale->input.item_count == SK_ITEMS_MAX) {
        return reject_row(parser, "a sale has at most %d items", SK_ITEMS_MAX);
    }
    sale->item_rows[sale->input.item_count] = parser->row;
    sale->input.items[sale->input.item_count++] = (sk_item_input_t){
        .name = move_text(&parser->cells[KEY_ITEM]),
        .stock = move_cell(parser, "stock"),
        .price = move_cell(parser, "price"),
    };
    return true;
}

static bool
read_row(parser_t *parser)
{
    if (parser->cells[KEY_SALE].len == 0) {
        return reject_row(parser, "sale: is required in every row");
    }
    sale_rows_t *sale = find_or_add_sale(parser);
    if (sale == nullptr || (parser->cells[KEY_ITEM].len > 0 && !add_item(parser, sale))) {
        return false;
    }
    for (size_t i = 0; i < sk_setting_count; i++) {
        sk_text_t *value = &sale->input.values[i];
        if (value->len == 0) {
            *value = move_text(&parser->cells[i]);
        } else if (parser->cells[i].len > 0 && !sk_text_equals(*value, parser->cells[i])) {
            return reject_row(
                parser, "%s: \"%s\" differs from \"%s\" in an earlier row of its sale",
                sk_sale_settings[i].key, sk_sanitize_for_display(parser->cells[i]).text,
                sk_sanitize_for_display(*value).text);
        }
    }
    return true;
}

static void
on_row_end(int terminator, void *context)
{
    parser_t *parser = context;
    bool completes_crlf =
        terminator == '\n' && parser->last_terminator == '\r' && parser->column == 0;

    if (!parser->has_failed && parser->has_cells && parser->has_header) {
        (void) read_row(parser);
    }
    free_texts(parser->cells, parser->has_cells || parser->has_failed ? KEY_COUNT : 0);
    parser->has_header |= parser->has_cells;
    parser->has_cells = false;
    parser->last_terminator = terminator;
    parser->column = 0;
    parser->row += !completes_crlf;
}

/* No key contains a delimiter, so the first one in the file is the header's. */
static char
find_delimiter(sk_text_t document)
{
    for (size_t i = 0; i < document.len; i++) {
        if (document.data[i] == ',' || document.data[i] == ';' || document.data[i] == '\t') {
            return document.data[i];
        }
    }
    return ',';
}

static bool
parse_rows(parser_t *parser, sk_text_t document)
{
    struct csv_parser csv;

    (void) csv_init(&csv, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&csv, (unsigned char) parser->delimiter);
    bool is_parsed =
        csv_parse(&csv, document.data, document.len, on_cell, on_row_end, parser) == document.len &&
        csv_fini(&csv, on_cell, on_row_end, parser) == 0;
    if (!is_parsed && !parser->has_failed) {
        (void) (csv_error(&csv) == CSV_EPARSE
                    ? reject_row(parser, "a quotation mark is misplaced or not closed")
                    : fail_out_of_memory(parser));
    }
    csv_free(&csv);
    return !parser->has_failed &&
           (parser->sales.count > 0 ||
            sk_error_set(parser->error, SK_ERROR_INVALID_INPUT, nullptr, "the file has no sales"));
}

static bool
add_config(parser_t *parser, const sale_rows_t *sale, int64_t now_ms, sk_sale_configs_t *configs)
{
    sk_error_t *error = parser->error;
    sk_sale_config_t config;

    if (sk_sale_config_create(&config, sale->name, &sale->input, now_ms, error)) {
        sk_list_add(configs, &config);
        return !configs->memory.failed || fail_out_of_memory(parser);
    }
    const char *subscript = strchr(error->field, '[');
    parser->row = subscript != nullptr ? sale->item_rows[strtoul(subscript + 1, nullptr, 10)]
                                       : sale->first_row;
    return reject_row(parser, "%s: %s", subscript != nullptr ? "item" : error->field,
                      error->message);
}

static void
free_sale_rows(sale_rows_t *sale)
{
    free_texts(&sale->name, 1);
    free_texts(sale->input.values, SK_SETTINGS_MAX);
    for (size_t i = 0; i < sale->input.item_count; i++) {
        const sk_item_input_t *item = &sale->input.items[i];
        sk_text_t texts[] = {item->name, item->stock, item->price};
        free_texts(texts, SK_COUNT(texts));
    }
}

bool
sk_parse_sales_csv(sk_text_t document, int64_t now_ms, sk_sale_configs_t *configs,
                   sk_error_t *error)
{
    parser_t parser = {.error = error, .delimiter = find_delimiter(document), .row = 1};

    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        parser.keys[i] = NO_KEY;
    }
    (void) sk_text_skip_prefix(&document, "\xef\xbb\xbf");
    /* Excel's optional first line names the delimiter, and is not a row. */
    if (sk_text_skip_prefix(&document, "sep=")) {
        (void) sk_text_split(&document, '\n');
    }
    bool ok = parse_rows(&parser, document);
    for (size_t i = 0; i < parser.sales.count; i++) {
        ok = ok && add_config(&parser, &parser.sales.at[i], now_ms, configs);
        free_sale_rows(&parser.sales.at[i]);
    }
    free_texts(parser.cells, KEY_COUNT);
    sk_list_free(&parser.sales);
    return ok;
}
