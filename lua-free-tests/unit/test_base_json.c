/* Reading and writing JSON, above all where yajl alone is too lenient. One thread. */
#include "core/base/json_read.h"
#include "lua-free-tests/unit/check.h"

static sk_json_field_t field;

static const char *
extract_field(sk_text_t document, const char *path, unsigned options)
{
    sk_json_init_field(&field, path, "shop");
    return sk_json_extract_fields(document, &field, 1, options);
}

TEST(what_yajl_would_let_through_is_refused)
{
    const struct {
        sk_text_t document;
        const char *error;
    } cases[] = {
        {BYTES(" "), "empty"},
        {BYTES("[]"), "not an object"},
        {BYTES("1"), "not an object"},
        {BYTES("{\"a\":1"), "malformed"},
        {BYTES("{\"a\":1}{}"), "malformed"},
        {BYTES("{\"a\":1}\0{"), "malformed"},
        {BYTES("{/* c */}"), "malformed"},
        {BYTES("{\"a\":1,\"a\":2}"), "twice"},
        {BYTES("{\"a\":null,\"\\u0061\":2}"), "twice"},
        {BYTES("{\"a\":\"\xc0\x80\"}"), "UTF-8"},
        {BYTES("{\"a\":\"\xed\xa0\x80\"}"), "UTF-8"},
        {BYTES("{\"a\":\"\xf4\x90\x80\x80\"}"), "UTF-8"},
        {BYTES("{\"a\":\"\\udc00\"}"), "UTF-8"},
        {BYTES("{\"a\":\"\\uD800\"}"), "UTF-8"},
        {BYTES("{\"a\":\"\\ud800\\u0041\"}"), "UTF-8"},
        {BYTES("{\"a\":\"\\\\\\ud800\"}"), "UTF-8"},
        {BYTES("{\"a\":\"\\\\ud800\"}"), nullptr},
        {BYTES("\xef\xbb\xbf{}"), nullptr},
    };

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_error(extract_field(cases[i].document, "a", 0), cases[i].error,
                     cases[i].document.data);
    }
}

TEST(values_keep_their_exact_bytes)
{
    assert_null(extract_field(BYTES("{\"a\":\"x\\u0000\\ud83d\\ude00\"}"), "a", 0));
    assert_true(sk_text_equals(sk_json_get_field_text(&field, SK_JSON_STRING), BYTES("x\0😀")));
    assert_null(sk_json_get_field_text(&field, SK_JSON_NUMBER).data);
    assert_null(extract_field(BYTES("{\"a\":-92233720368547758090.5e3}"), "a", 0));
    assert_true(sk_text_equals_string(sk_json_get_field_text(&field, SK_JSON_NUMBER),
                                      "-92233720368547758090.5e3"));
    assert_null(extract_field(BYTES("{\"a\":\"\xff\"}"), "a", SK_JSON_ANY_BYTES));
    assert_string_equal(field.text, "\xff");
}

TEST(a_path_matches_only_the_value_that_it_names)
{
    const char *const others[] = {
        "{\"a.b\":1}",        "{\"a\":[{\"b\":1}]}",      "{\"x\":{\"a\":{\"b\":1}}}",
        "{\"a\":{},\"b\":1}", "{\"\":{\"a\":{\"b\":1}}}", "{\"a\":{\"b\\u0000\":1}}"};

    for (size_t i = 0; i < SK_COUNT(others); i++) {
        assert_null(extract_field(sk_text_from_string(others[i]), "a.b", 0));
        assert_false(field.seen);
    }
    assert_null(extract_field(BYTES("{\"a\":{\"long\":{\"b\":0},\"b\":true}}"), "a.b", 0));
    assert_true(sk_text_equals_string(sk_json_get_field_text(&field, SK_JSON_BOOL), "true"));
}

TEST(an_expected_string_matches_only_the_value_or_a_direct_array_element)
{
    const char *const documents[] = {"{\"a\":\"shop\"}",     "{\"a\":[1,[],\"shop\"]}",
                                     "{\"a\":[[\"shop\"]]}", "{\"a\":[{\"a\":\"shop\"}]}",
                                     "{\"a\":\"shops\"}",    "{\"a\":[],\"b\":[\"shop\"]}"};

    for (size_t i = 0; i < SK_COUNT(documents); i++) {
        assert_null(extract_field(sk_text_from_string(documents[i]), "a", 0));
        assert_int_equal(field.has_expected_value, i < 2);
    }
}

TEST(nesting_is_bounded)
{
    for (size_t depth = SK_JSON_DEPTH_MAX; depth <= SK_JSON_DEPTH_MAX + 1; depth++) {
        sk_buf_t buf = {};
        for (size_t i = 0; i <= 2 * depth; i++) {
            sk_buf_add_string(&buf, i < depth ? "{\"b\":" : i == depth ? "0" : "}");
        }
        assert_error(extract_field(sk_buf_get_text(&buf), "a", 0),
                     depth > SK_JSON_DEPTH_MAX ? "nested" : nullptr, "nested objects");
        sk_buf_free(&buf);
    }
}

/* Control characters exercise escaping; the last rounds exceed yajl's initial buffers. */
TEST(any_string_that_is_written_reads_back_or_is_absent_if_too_long)
{
    static char text[20000];

    for (size_t round = 0; round < 600; round++) {
        size_t len = round < 590 ? round / 2 : get_random_below(sizeof(text));
        sk_buf_t buf = {};
        sk_json_t json = sk_json_create_writer(&buf);
        for (size_t i = 0; i < len; i++) {
            text[i] = (char) get_random_below(128);
        }
        sk_json_begin_object(&json, nullptr);
        sk_json_write_text(&json, "a", (sk_text_t){text, len});
        sk_json_end_object(&json);

        assert_null(extract_field(sk_buf_get_text(&buf), "a", 0));
        sk_text_t value = sk_json_get_field_text(&field, SK_JSON_STRING);
        assert_true(len > SK_JSON_VALUE_MAX ? value.data == nullptr
                                            : sk_text_equals(value, (sk_text_t){text, len}));
        sk_buf_free(&buf);
    }
}

TEST(every_kind_of_value_is_written)
{
    sk_buf_t buf = {};
    sk_json_t json = sk_json_create_writer(&buf);

    sk_json_begin_array(&json, nullptr);
    sk_json_write_string(&json, nullptr, nullptr);
    sk_json_write_string(&json, nullptr, "\"\n");
    sk_json_write_time(&json, nullptr, 0);
    sk_json_write_number(&json, nullptr, INT64_MIN);
    sk_json_write_bool(&json, nullptr, false);
    sk_json_end_array(&json);
    assert_buffer_equal(&buf, BYTES("[null,\"\\\"\\n\",null,-9223372036854775808,false]"));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_yajl_would_let_through_is_refused),
        cmocka_unit_test(values_keep_their_exact_bytes),
        cmocka_unit_test(a_path_matches_only_the_value_that_it_names),
        cmocka_unit_test(an_expected_string_matches_only_the_value_or_a_direct_array_element),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(any_string_that_is_written_reads_back_or_is_absent_if_too_long),
        cmocka_unit_test(every_kind_of_value_is_written),
    };

    return cmocka_run_group_tests_name("base_json", tests, nullptr, nullptr);
}
