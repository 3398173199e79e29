/* Extracts fields from a JSON document through yajl's callbacks. */
#include "core/base/json_read.h"

#include <ctype.h>
#include <yajl/yajl_parse.h>

constexpr size_t NO_PATH = SIZE_MAX;

typedef struct {
    sk_json_field_t *fields;
    size_t count;
    unsigned options;
    sk_quoted_t *invalid_key; /* if set, keys outside `fields` are errors */
    const char *error;
    yajl_handle parser;
    const char *document;
    size_t key_end; /* document offset after the last matched key */

    size_t depth;
    char path[SK_JSON_PATH_MAX];
    size_t prefix_len[SK_JSON_DEPTH_MAX + 1]; /* path length per open container */
    size_t path_len;                          /* of the next value's path, or NO_PATH */
    sk_json_field_t *field;                   /* receives the next value */
    sk_json_field_t *array;                   /* the field whose array is open */
    size_t array_depth;
} extractor_t;

/* Returns 'h' for a high surrogate escape at `offset`, 'l' for a low one, otherwise zero. */
static char
classify_surrogate(sk_text_t text, size_t offset)
{
    if (offset + 6 > text.len || text.data[offset] != '\\' || text.data[offset + 1] != 'u' ||
        tolower((unsigned char) text.data[offset + 2]) != 'd') {
        return 0;
    }
    int digit = tolower((unsigned char) text.data[offset + 3]);
    return digit < '8' ? 0 : digit <= 'b' ? 'h' : 'l';
}

/* yajl decodes an unpaired surrogate to '?' or invalid UTF-8, so two buyer ids could collide. */
static bool
has_unpaired_surrogate(sk_text_t text)
{
    if (memchr(text.data, '\\', text.len) == nullptr) {
        return false;
    }
    for (size_t offset = 0; offset < text.len; offset++) {
        char kind = classify_surrogate(text, offset);
        if (kind == 'l' || (kind == 'h' && classify_surrogate(text, offset + 6) != 'l')) {
            return true;
        }
        offset += kind == 'h' ? 11 : text.data[offset] == '\\';
    }
    return false;
}

static int
abort_parse(extractor_t *extractor, const char *error)
{
    extractor->error = error;
    return 0;
}

/* Returns the list for the elements of the open array, or null. */
static sk_json_elements_t *
get_open_elements(const extractor_t *extractor)
{
    return extractor->array_depth > 0 ? extractor->array->elements : nullptr;
}

/* The position after the current token. */
static const char *
get_token_end(const extractor_t *extractor)
{
    return extractor->document + yajl_get_bytes_consumed(extractor->parser);
}

static void
begin_element(const extractor_t *extractor, sk_json_type_e type)
{
    sk_json_elements_t *elements = get_open_elements(extractor);

    if (elements != nullptr && extractor->depth == extractor->array_depth &&
        elements->count++ < elements->capacity) {
        elements->objects[elements->count - 1] =
            (sk_text_t){.data = type == SK_JSON_OBJECT ? get_token_end(extractor) - 1 : nullptr};
    }
}

static void
end_element(const extractor_t *extractor)
{
    const sk_json_elements_t *elements = get_open_elements(extractor);

    if (elements != nullptr && extractor->depth == extractor->array_depth &&
        elements->count <= elements->capacity) {
        sk_text_t *object = &elements->objects[elements->count - 1];
        object->len =
            object->data == nullptr ? 0 : (size_t) (get_token_end(extractor) - object->data);
    }
}

static int
handle_value(extractor_t *extractor, sk_json_type_e type, sk_text_t text)
{
    if (extractor->depth == 0) {
        return type == SK_JSON_OBJECT ? 1 : abort_parse(extractor, "the JSON is not an object");
    }
    begin_element(extractor, type);
    sk_json_field_t *field = extractor->field;
    sk_json_field_t *matching_field =
        extractor->depth == extractor->array_depth ? extractor->array : field;
    bool is_literal = type == SK_JSON_BOOL || type == SK_JSON_NUMBER;
    bool is_comparable =
        type == SK_JSON_STRING || (is_literal && (extractor->options & SK_JSON_MATCH_LITERALS));
    if (is_comparable && matching_field != nullptr && matching_field->expected_value != nullptr) {
        matching_field->has_expected_value |=
            sk_text_equals_string(text, matching_field->expected_value);
    }
    if (field != nullptr) {
        field->type = type;
        field->len = text.len;
        field->has_invalid_surrogate =
            type == SK_JSON_STRING &&
            has_unpaired_surrogate(
                (sk_text_t){extractor->document + extractor->key_end,
                            yajl_get_bytes_consumed(extractor->parser) - extractor->key_end});
        if (type == SK_JSON_STRING && field->long_text != nullptr) {
            sk_buf_add(field->long_text, text.data, text.len);
        }
        if (text.len > 0 && text.len <= SK_JSON_VALUE_MAX) {
            memcpy(field->text, text.data, text.len);
            field->text[text.len] = '\0';
        }
    }
    extractor->field = nullptr;
    return 1;
}

static int
handle_null(void *extractor)
{
    return handle_value(extractor, SK_JSON_ABSENT, (sk_text_t){});
}

static int
handle_bool(void *extractor, int value)
{
    return handle_value(extractor, SK_JSON_BOOL, sk_text_from_string(value ? "true" : "false"));
}

static int
handle_number(void *extractor, const char *text, size_t len)
{
    return handle_value(extractor, SK_JSON_NUMBER, (sk_text_t){text, len});
}

static int
handle_string(void *extractor, const unsigned char *text, size_t len)
{
    return handle_value(extractor, SK_JSON_STRING, (sk_text_t){(const char *) text, len});
}

static int
open_container(extractor_t *extractor, sk_json_type_e type)
{
    sk_json_field_t *field = extractor->field;

    if (extractor->depth == SK_JSON_DEPTH_MAX) {
        return abort_parse(extractor, "the JSON is nested deeper than 32 levels");
    }
    if (!handle_value(extractor, type, (sk_text_t){})) {
        return 0;
    }
    extractor->depth++;
    extractor->prefix_len[extractor->depth] =
        type == SK_JSON_OBJECT ? extractor->path_len : NO_PATH;
    extractor->path_len = NO_PATH;
    if (type == SK_JSON_ARRAY && field != nullptr) {
        extractor->array = field;
        extractor->array_depth = extractor->depth;
    }
    return 1;
}

static int
open_object(void *extractor)
{
    return open_container(extractor, SK_JSON_OBJECT);
}

static int
open_array(void *extractor)
{
    return open_container(extractor, SK_JSON_ARRAY);
}

static int
close_container(void *context)
{
    extractor_t *extractor = context;

    if (extractor->depth-- == extractor->array_depth) {
        extractor->array_depth = 0;
    }
    end_element(extractor);
    extractor->path_len = NO_PATH;
    return 1;
}

/* By default a key that contains a dot matches no path, so it cannot impersonate a nested key. */
static size_t
extend_path(extractor_t *extractor, const unsigned char *key, size_t len)
{
    size_t offset = extractor->prefix_len[extractor->depth];

    if (offset == NO_PATH || len == 0 || offset + 1 + len > SK_JSON_PATH_MAX ||
        (!(extractor->options & SK_JSON_DOTTED_KEYS) && memchr(key, '.', len))) {
        return NO_PATH;
    }
    if (offset > 0) {
        extractor->path[offset++] = '.';
    }
    memcpy(extractor->path + offset, key, len);
    return offset + len;
}

static int
reject_key(extractor_t *extractor, const unsigned char *key, size_t len, const char *error)
{
    if (extractor->invalid_key != nullptr) {
        *extractor->invalid_key = sk_text_quote((sk_text_t){(const char *) key, len});
    }
    return abort_parse(extractor, error);
}

static int
handle_key(void *context, const unsigned char *key, size_t len)
{
    extractor_t *extractor = context;

    extractor->path_len = extend_path(extractor, key, len);
    for (size_t i = 0; i < extractor->count && extractor->path_len != NO_PATH; i++) {
        sk_json_field_t *field = &extractor->fields[i];
        if (sk_text_equals_string((sk_text_t){extractor->path, extractor->path_len}, field->path)) {
            if (field->seen) {
                return reject_key(extractor, key, len, "the JSON has the same key twice");
            }
            field->seen = true;
            extractor->field = field;
            extractor->key_end = yajl_get_bytes_consumed(extractor->parser);
            return 1;
        }
    }
    if (extractor->invalid_key != nullptr && get_open_elements(extractor) == nullptr) {
        return reject_key(extractor, key, len, "the JSON has an unknown key");
    }
    return 1;
}

[[nodiscard]] static const char *
parse_document(extractor_t *extractor, sk_text_t document)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = handle_null,
        .yajl_boolean = handle_bool,
        .yajl_number = handle_number,
        .yajl_string = handle_string,
        .yajl_start_map = open_object,
        .yajl_map_key = handle_key,
        .yajl_end_map = close_container,
        .yajl_start_array = open_array,
        .yajl_end_array = close_container,
    };

    document = sk_text_trim(document);
    if (document.len == 0) {
        return "the JSON is empty";
    }
    if (!(extractor->options & SK_JSON_ANY_BYTES) &&
        (!sk_text_is_utf8(document) || has_unpaired_surrogate(document))) {
        return "the JSON is not valid UTF-8";
    }

    yajl_handle parser = yajl_alloc(&callbacks, nullptr, extractor);
    extractor->parser = parser;
    extractor->document = document.data;
    yajl_config(parser, yajl_dont_validate_strings, 1);
    bool parsed =
        yajl_parse(parser, (const unsigned char *) document.data, document.len) == yajl_status_ok &&
        yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return parsed                        ? nullptr
           : extractor->error != nullptr ? extractor->error
                                         : "the JSON is malformed";
}

const char *
sk_json_extract_fields(sk_text_t document, sk_json_field_t *fields, size_t count, unsigned options)
{
    return parse_document(&(extractor_t){.fields = fields, .count = count, .options = options},
                          document);
}

const char *
sk_json_extract_strictly(sk_text_t document, sk_json_field_t *fields, size_t count,
                         sk_quoted_t *invalid_key)
{
    invalid_key->text[0] = '\0';
    return parse_document(
        &(extractor_t){.fields = fields, .count = count, .invalid_key = invalid_key}, document);
}

sk_quoted_t
sk_json_describe_value(const sk_json_field_t *field)
{
    static const sk_quoted_t type_names[] = {
        [SK_JSON_ABSENT] = {"missing"},
        [SK_JSON_BOOL] = {"a boolean"},
        [SK_JSON_NUMBER] = {"a very long number"},
        [SK_JSON_STRING] = {"a very long string"},
        [SK_JSON_ARRAY] = {"an array"},
        [SK_JSON_OBJECT] = {"an object"},
    };
    sk_quoted_t description = type_names[field->type];

    if (field->type == SK_JSON_STRING && field->len <= SK_JSON_VALUE_MAX) {
        return sk_text_quote((sk_text_t){field->text, field->len});
    }
    if (field->len > 0 && field->len <= SK_QUOTED_TEXT_MAX) {
        memcpy(description.text, field->text, field->len + 1);
    }
    return description;
}

sk_text_t
sk_json_get_field_text(const sk_json_field_t *field, sk_json_type_e type)
{
    if (field->type != type || field->len > SK_JSON_VALUE_MAX || field->has_invalid_surrogate) {
        return (sk_text_t){};
    }
    return (sk_text_t){field->text, field->len};
}
