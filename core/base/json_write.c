/*
 * Writes JSON. yajl is used only for strings that need escaping, because its generator costs a
 * microsecond per order.
 */
#include "core/base/json_write.h"

#include <yajl/yajl_gen.h>

#include "core/base/text.h"

static void
append_output(void *out, const char *text, size_t len)
{
    sk_buf_add(out, text, len);
}

static void
add_escaped(sk_buf_t *out, sk_text_t text)
{
    yajl_gen generator = yajl_gen_alloc(nullptr);

    if (generator == nullptr) {
        out->failed = true;
        return;
    }
    yajl_gen_config(generator, yajl_gen_print_callback, append_output, out);
    yajl_gen_string(generator, (const unsigned char *) text.data, text.len);
    yajl_gen_free(generator);
}

static void
add_quoted(sk_buf_t *out, sk_text_t text)
{
    bool needs_escaping = false;

    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char) text.data[i];
        needs_escaping |= (c < ' ') | (c == '"') | (c == '\\');
    }
    if (needs_escaping) {
        add_escaped(out, text);
        return;
    }
    sk_buf_add_string(out, "\"");
    sk_buf_add(out, text.data, text.len);
    sk_buf_add_string(out, "\"");
}

static sk_buf_t *
begin_value(sk_json_t *json, const char *key)
{
    if (json->after_value) {
        sk_buf_add_string(json->out, ",");
    }
    if (key != nullptr) {
        sk_buf_add_string(json->out, "\"");
        sk_buf_add_string(json->out, key);
        sk_buf_add_string(json->out, "\":");
    }
    json->after_value = true;
    return json->out;
}

void
sk_json_begin_object(sk_json_t *json, const char *key)
{
    sk_buf_add_string(begin_value(json, key), "{");
    json->after_value = false;
}

void
sk_json_end_object(sk_json_t *json)
{
    sk_buf_add_string(json->out, "}");
    json->after_value = true;
}

void
sk_json_begin_array(sk_json_t *json, const char *key)
{
    sk_buf_add_string(begin_value(json, key), "[");
    json->after_value = false;
}

void
sk_json_end_array(sk_json_t *json)
{
    sk_buf_add_string(json->out, "]");
    json->after_value = true;
}

void
sk_json_write_text(sk_json_t *json, const char *key, sk_text_t value)
{
    if (value.data == nullptr) {
        sk_buf_add_string(begin_value(json, key), "null");
    } else {
        add_quoted(begin_value(json, key), value);
    }
}

void
sk_json_write_string(sk_json_t *json, const char *key, const char *value)
{
    sk_json_write_text(json, key, value == nullptr ? (sk_text_t){} : sk_text_from_string(value));
}

void
sk_json_write_time(sk_json_t *json, const char *key, int64_t time_ms)
{
    char text[SK_TIME_SIZE];

    if (time_ms != 0) {
        sk_text_format_time(text, time_ms);
    }
    sk_json_write_string(json, key, time_ms == 0 ? nullptr : text);
}

void
sk_json_write_number(sk_json_t *json, const char *key, int64_t value)
{
    sk_buf_add_decimal(begin_value(json, key), value);
}

void
sk_json_write_bool(sk_json_t *json, const char *key, bool value)
{
    sk_buf_add_string(begin_value(json, key), value ? "true" : "false");
}

void
sk_json_write_nonzero(sk_json_t *json, const char *key, int64_t value)
{
    if (value != 0) {
        sk_json_write_number(json, key, value);
    } else {
        sk_json_write_string(json, key, nullptr);
    }
}

void
sk_json_write_encoded(sk_json_t *json, const char *key, sk_text_t value)
{
    sk_buf_add(begin_value(json, key), value.data, value.len);
}
