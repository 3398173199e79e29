/* Buffers, UTF-8, numbers, times and base64. Each test owns its memory; one thread. */
#include <iconv.h>
#include <inttypes.h>
#include <stdio.h>

#include "lua-free-tests/unit/check.h"

TEST(a_buffer_outgrows_its_array_without_losing_a_byte)
{
    char storage[4];
    sk_buf_t buf = SK_BUF_ON(storage);

    sk_buf_add_string(&buf, "abcd");
    assert_ptr_equal(buf.data, storage);
    sk_buf_printf(&buf, "%s", "e");
    assert_string_equal(buf.data, "abcde");
    assert_buffer_equal(&buf, BYTES("abcde"));
}

TEST(a_buffers_failure_lasts_until_it_is_cleared)
{
    sk_buf_t buf = {};

    assert_false(sk_buf_reserve(&buf, SIZE_MAX));
    sk_buf_add_string(&buf, "lost");
    assert_true(buf.failed);
    sk_buf_clear(&buf);
    sk_buf_add_string(&buf, "kept");
    assert_buffer_equal(&buf, BYTES("kept"));
}

TEST(decimals_are_written_as_printf_does)
{
    const int64_t edges[] = {0, -1, INT64_MIN, INT64_MAX};
    char expected[32];
    sk_buf_t buf = {};

    for (size_t i = 0; i < 2000; i++) {
        int64_t number = i < SK_COUNT(edges) ? edges[i] : (int64_t) (get_random_bits() >> i % 64);
        snprintf(expected, sizeof(expected), "%" PRId64, number);
        sk_buf_add_decimal(&buf, number);
        assert_buffer_equal(&buf, sk_text_from_string(expected));
    }
}

TEST(a_number_is_digits_alone_up_to_its_limit)
{
    const char *const refused[] = {"", "-1", "+1", " 1", "1 ", "1.0", "1e3", "0x1", "٣", "1001"};
    uint64_t number;

    for (size_t i = 0; i < SK_COUNT(refused); i++) {
        assert_false(sk_text_parse_number(sk_text_from_string(refused[i]), 1000, &number));
    }
    assert_true(sk_text_parse_number(BYTES("01000"), 1000, &number) && number == 1000);
    assert_false(sk_text_parse_number(BYTES("7"), 3, &number));
    assert_true(sk_text_parse_number(BYTES("18446744073709551615"), UINT64_MAX, &number));
    assert_false(sk_text_parse_number(BYTES("18446744073709551616"), UINT64_MAX, &number));
}

/* The bytes are those at which UTF-8's rules change. */
TEST(utf8_is_what_the_c_library_can_turn_into_utf16)
{
    const sk_text_t edges = BYTES("\0a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef"
                                  "\xf0\xf1\xf4\xf5\xff");
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    size_t accepted = 0;

    for (size_t round = 0; round < 200000; round++) {
        char text[5];
        char wide[16];
        size_t len = 1 + get_random_below(sizeof(text));
        for (size_t i = 0; i < len; i++) {
            text[i] = edges.data[get_random_below(edges.len)];
        }
        bool valid = iconv(converter, &(char *){text}, &(size_t){len}, &(char *){wide},
                           &(size_t){sizeof(wide)}) != (size_t) -1;
        assert_int_equal(sk_text_is_utf8((sk_text_t){text, len}), valid);
        accepted += valid;
    }
    assert_in_range(accepted, 1000, 199000);
    iconv_close(converter);
}

TEST(plain_text_has_no_control_character_and_must_fit)
{
    const sk_text_t refused[] = {BYTES(""),     BYTES("a\0b"),     BYTES("a\n"),  BYTES("\x7f"),
                                 BYTES("\xff"), BYTES("\xc2\x85"), BYTES("12345")};
    char copy[5] = "old";

    for (size_t i = 0; i < SK_COUNT(refused); i++) {
        assert_false(sk_text_copy_plain(copy, sizeof(copy), refused[i]));
        assert_string_equal(copy, "old");
    }
    assert_true(sk_text_copy_plain(copy, sizeof(copy), BYTES("😀")));
    assert_string_equal(copy, "😀");
}

TEST(text_is_split_skipped_and_trimmed)
{
    sk_text_t rest = sk_text_trim(BYTES("\xef\xbb\xbf \tab,,c d\r\n"));

    assert_false(sk_text_skip_prefix(&rest, "b"));
    assert_true(sk_text_skip_prefix(&rest, "a"));
    assert_true(sk_text_equals_string(sk_text_split(&rest, ','), "b"));
    assert_true(sk_text_equals_string(sk_text_split(&rest, ','), ""));
    assert_true(sk_text_equals_string(sk_text_split(&rest, ','), "c d"));
    assert_int_equal(rest.len, 0);
}

TEST(times_are_rfc_3339_and_stay_in_range)
{
    const struct {
        int64_t ms;
        const char *text;
    } cases[] = {
        {-1, "1970-01-01T00:00:00.000Z"},
        {951782400007, "2000-02-29T00:00:00.007Z"},
        {SAMPLE_NOW_MS + 120, "2023-11-14T22:13:20.120Z"},
        {INT64_MAX, "9999-12-31T23:59:59.999Z"},
    };
    char text[SK_TIME_SIZE];

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        sk_text_format_time(text, cases[i].ms);
        assert_string_equal(text, cases[i].text);
    }
}

TEST(bytes_are_encoded_in_percent_hex_and_base64url)
{
    sk_buf_t buf = {};

    sk_text_add_percent_encoded(&buf, BYTES("aZ9-._~ &/é\0"));
    assert_buffer_equal(&buf, BYTES("aZ9-._~%20%26%2F%C3%A9%00"));
    sk_text_add_hex(&buf, "\x00\xfa", 2);
    assert_buffer_equal(&buf, BYTES("00fa"));
    sk_text_add_base64url(&buf, "\xfb\xff", 2);
    assert_buffer_equal(&buf, BYTES("-_8"));
}

TEST(base64url_round_trips_at_every_length)
{
    char bytes[300];
    sk_buf_t encoded = {};
    sk_buf_t decoded = {};

    for (size_t len = 1; len <= sizeof(bytes); len++) {
        fill_random(bytes, len);
        sk_text_add_base64url(&encoded, bytes, len);
        assert_true(sk_text_decode_base64(&decoded, sk_buf_get_text(&encoded), SK_BASE64URL));
        assert_buffer_equal(&decoded, ((sk_text_t){bytes, len}));
        sk_buf_free(&encoded);
    }
}

TEST(each_base64_alphabet_refuses_the_other)
{
    const char *const not_url[] = {"+/8", "-_8=", "YW J", "YQ\n", "YWJjZ", ""};
    sk_buf_t buf = {};

    for (size_t i = 0; i < SK_COUNT(not_url); i++) {
        assert_false(sk_text_decode_base64(&buf, sk_text_from_string(not_url[i]), SK_BASE64URL));
    }
    assert_false(sk_text_decode_base64(&buf, BYTES("-_8="), SK_BASE64));
    assert_false(sk_text_decode_base64(&buf, BYTES("YQ==YQ=="), SK_BASE64));
    assert_true(sk_text_decode_base64(&buf, BYTES("+/8="), SK_BASE64));
    assert_true(sk_text_decode_base64(&buf, BYTES("YQ"), SK_BASE64));
    assert_buffer_equal(&buf, BYTES("\xfb\xff\x61"));
}

TEST(quoted_text_is_plain_and_bounded)
{
    char bytes[3 * SK_QUOTED_TEXT_MAX];

    assert_string_equal(sk_text_quote(BYTES("é\n\xff")).text, "\"é??\"");
    memset(bytes, 'a', sizeof(bytes));
    assert_int_equal(strlen(sk_text_quote((sk_text_t){bytes, SK_QUOTED_TEXT_MAX}).text),
                     SK_QUOTED_TEXT_MAX + 2);
    memcpy(bytes + SK_QUOTED_TEXT_MAX - 1, "é", 2);
    sk_quoted_t quoted = sk_text_quote((sk_text_t){bytes, sizeof(bytes)});
    assert_string_equal(quoted.text + SK_QUOTED_TEXT_MAX - 1, "a...\"");
    for (size_t len = 0; len <= sizeof(bytes); len++) {
        fill_random(bytes, len);
        quoted = sk_text_quote((sk_text_t){bytes, len});
        assert_true(sk_text_is_plain(sk_text_from_string(quoted.text)));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_outgrows_its_array_without_losing_a_byte),
        cmocka_unit_test(a_buffers_failure_lasts_until_it_is_cleared),
        cmocka_unit_test(decimals_are_written_as_printf_does),
        cmocka_unit_test(a_number_is_digits_alone_up_to_its_limit),
        cmocka_unit_test(utf8_is_what_the_c_library_can_turn_into_utf16),
        cmocka_unit_test(plain_text_has_no_control_character_and_must_fit),
        cmocka_unit_test(text_is_split_skipped_and_trimmed),
        cmocka_unit_test(times_are_rfc_3339_and_stay_in_range),
        cmocka_unit_test(bytes_are_encoded_in_percent_hex_and_base64url),
        cmocka_unit_test(base64url_round_trips_at_every_length),
        cmocka_unit_test(each_base64_alphabet_refuses_the_other),
        cmocka_unit_test(quoted_text_is_plain_and_bounded),
    };

    return cmocka_run_group_tests_name("base_text", tests, nullptr, nullptr);
}
