/* Order ids, what buyers are shown of sales and orders, and what pays an order. One thread. */
#include <ctype.h>

#include "lua-free-tests/unit/check.h"

static int
get_sign(int number)
{
    return (number > 0) - (number < 0);
}

static sk_json_t
begin_document(sk_buf_t *out)
{
    sk_json_t json = sk_json_create_writer(out);

    sk_json_begin_object(&json, nullptr);
    return json;
}

static sk_buf_t *
end_document(sk_json_t *json)
{
    sk_json_end_object(json);
    return json->out;
}

TEST(an_id_round_trips_in_either_case_and_sorts_as_its_bytes_do)
{
    char text[SK_ID_TEXT_LEN + 1];
    char previous_text[SK_ID_TEXT_LEN + 1] = "00000000000000000000000000000000";
    sk_id_t previous = {{}};
    sk_id_t parsed;

    for (size_t round = 0; round < 5000; round++) {
        unsigned char random[SK_ID_RANDOM_BYTES];
        uint32_t sale = (uint32_t) get_random_below(round % 2 ? SK_SALE_NUMBER_MAX + 1 : 2);
        fill_random(random, sizeof(random));
        sk_id_t id = sk_id_create(sale, (int64_t) get_random_below(SK_TIME_MAX_MS), random);
        assert_int_equal(sk_id_get_sale(&id), sale);

        sk_id_format(&id, text);
        assert_int_equal(get_sign(strcmp(text, previous_text)),
                         get_sign(memcmp(&id, &previous, sizeof(id))));
        previous = id;
        strcpy(previous_text, text);
        text[round % SK_ID_TEXT_LEN] = (char) toupper(text[round % SK_ID_TEXT_LEN]);
        assert_true(sk_id_parse(sk_text_from_string(text), &parsed) && sk_id_equals(&parsed, &id));
    }
}

TEST(an_id_has_32_characters_of_its_alphabet)
{
    const sk_text_t invalid_digits = BYTES("ilou-\xff\0");
    char text[] = SAMPLE_ID "0";
    sk_id_t id;

    assert_false(sk_id_parse((sk_text_t){text, SK_ID_TEXT_LEN + 1}, &id));
    assert_false(sk_id_parse((sk_text_t){text, SK_ID_TEXT_LEN - 1}, &id));
    for (size_t i = 0; i < invalid_digits.len; i++) {
        text[9] = invalid_digits.data[i];
        assert_false(sk_id_parse((sk_text_t){text, SK_ID_TEXT_LEN}, &id));
    }
}

TEST(order_states_round_trip_by_name)
{
    sk_order_state_e parsed;

    for (sk_order_state_e each = SK_ORDER_PENDING; each <= SK_ORDER_LOST; each++) {
        assert_true(
            sk_order_state_parse(sk_text_from_string(sk_order_state_get_name(each)), &parsed));
        assert_int_equal(parsed, each);
    }
    assert_false(sk_order_state_parse(BYTES("Paid"), &parsed));
}

TEST(a_pay_url_has_its_placeholders_filled_and_encoded)
{
    sk_sale_t sale = create_sample_sale();
    sk_order_t order = create_sample_order();
    sk_buf_t buf = {};

    strcpy(sale.items[1].name, "M&x={id}");
    strcpy(sale.pay_url, "/{sale}/{id}?i={item}&q={quantity}&a={amount}{currency}}");
    assert_true(sk_order_format_pay_url(&order, &sale, &buf));
    assert_buffer_equal(&buf, BYTES("/drop/" SAMPLE_ID "?i=M%26x%3D%7Bid%7D&q=2&a=400USD}"));
    strcpy(sale.pay_url, "{buyer}");
    assert_false(sk_order_format_pay_url(&order, &sale, &buf));
}

TEST(an_order_shows_no_buyer_and_no_way_to_pay_while_it_is_pending)
{
    sk_sale_t sale = create_sample_sale();
    sk_order_t order = create_sample_order();
    sk_buf_t buf = {};
    sk_json_t json = begin_document(&buf);

    sk_order_write_members(&json, &order, &sale, SAMPLE_NOW_MS + 1);
    assert_buffer_equal(
        end_document(&json),
        BYTES("{\"id\":\"" SAMPLE_ID "\",\"sale\":\"drop\",\"item\":\"M\","
              "\"state\":\"pending\",\"quantity\":2,\"amount\":400,"
              "\"lines\":[{\"item\":\"M\",\"quantity\":2,\"amount\":400}],\"currency\":\"USD\","
              "\"refunded\":0,\"refund_due\":false,\"attempts_used\":0,"
              "\"created_at\":\"2023-11-14T22:13:20.000Z\",\"pay_by\":null,"
              "\"pay_url\":null,\"now\":\"2023-11-14T22:13:20.001Z\"}"));
}

TEST(a_sale_shows_its_totals_and_items)
{
    sk_sale_t sale = create_sample_sale();
    sk_buf_t buf = {};
    sk_json_t json = begin_document(&buf);

    sk_sale_write_members(&json, &sale, &(sk_counters_t){.left = {1, 2, 99}}, SAMPLE_NOW_MS);
    assert_buffer_equal(
        end_document(&json),
        BYTES("{\"sale\":\"drop\",\"title\":\"Café\",\"state\":\"open\","
              "\"currency\":\"USD\",\"stock\":10,\"left\":3,\"items\":["
              "{\"item\":\"S\",\"price\":100,\"stock\":4,\"left\":1,\"unpaid\":3,\"waiting\":0,"
              "\"limit\":null,\"group\":null},"
              "{\"item\":\"M\",\"price\":200,\"stock\":6,\"left\":2,\"unpaid\":4,\"waiting\":0,"
              "\"limit\":null,\"group\":null}],"
              "\"max_quantity\":3,\"max_lines\":2,\"max_units\":null,"
              "\"max_attempts\":2,\"gated\":true,\"allocation\":\"instant\","
              "\"draw\":null,\"early_starts_at\":null,"
              "\"starts_at\":\"2023-11-14T22:13:20.000Z\",\"ends_at\":null,"
              "\"now\":\"2023-11-14T22:13:20.000Z\"}"));
}

TEST(a_sales_state_follows_the_clock_the_operator_and_the_counters)
{
    sk_sale_t sale = create_sample_sale();
    const sk_counters_t some = {.left = {0, 1}};
    const int64_t now = SAMPLE_NOW_MS;

    sale.ends_at_ms = now + 10;
    assert_int_equal(sk_sale_get_state(&sale, &some, now - 1), SK_SALE_UPCOMING);
    assert_int_equal(sk_sale_get_state(&sale, &some, now), SK_SALE_OPEN);
    assert_int_equal(sk_sale_get_state(&sale, &some, now + 9), SK_SALE_OPEN);
    assert_int_equal(sk_sale_get_state(&sale, &some, now + 10), SK_SALE_ENDED);
    assert_int_equal(sk_sale_get_state(&sale, &(sk_counters_t){.paid = 9}, now), SK_SALE_ALL_HELD);
    assert_int_equal(sk_sale_get_state(&sale, &(sk_counters_t){.paid = 10}, now), SK_SALE_SOLD_OUT);
    sale.paused = true;
    assert_int_equal(sk_sale_get_state(&sale, &some, now), SK_SALE_PAUSED);
    sale.ended = true;
    assert_int_equal(sk_sale_get_state(&sale, &some, now - 1), SK_SALE_ENDED);
}

TEST(a_sales_name_is_safe_in_a_path)
{
    const char *const refused[] = {"", "..", "-a", "a/b", "a b", "é", "a{1}"};
    char longest[SK_NAME_MAX + 1];

    for (size_t i = 0; i < SK_COUNT(refused); i++) {
        assert_false(sk_sale_name_is_valid(sk_text_from_string(refused[i])));
    }
    memset(longest, 'a', sizeof(longest));
    assert_true(sk_sale_name_is_valid(BYTES("0a.B_c-d")));
    assert_true(sk_sale_name_is_valid((sk_text_t){longest, SK_NAME_MAX}));
    assert_false(sk_sale_name_is_valid((sk_text_t){longest, SK_NAME_MAX + 1}));
}

TEST(unknown_payment_fields_are_null)
{
    sk_payment_t payment = {.provider = "standard",
                            .id = "p",
                            .status = SK_PAYMENT_REFUND_DUE,
                            .reason = SK_REASON_UNMATCHED,
                            .amount = SK_AMOUNT_UNKNOWN,
                            .subtotal = SK_AMOUNT_UNKNOWN};
    sk_buf_t buf = {};
    sk_json_t json = begin_document(&buf);

    sk_payment_write_members(&json, &payment);
    assert_buffer_equal(end_document(&json),
                        BYTES("{\"id\":\"p\",\"provider\":\"standard\",\"order\":null,"
                              "\"status\":\"refund_due\",\"reason\":\"unmatched\","
                              "\"subtotal\":null,\"amount\":null,\"currency\":null,"
                              "\"refunded\":0,\"dispute\":null}"));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_id_round_trips_in_either_case_and_sorts_as_its_bytes_do),
        cmocka_unit_test(an_id_has_32_characters_of_its_alphabet),
        cmocka_unit_test(order_states_round_trip_by_name),
        cmocka_unit_test(a_pay_url_has_its_placeholders_filled_and_encoded),
        cmocka_unit_test(an_order_shows_no_buyer_and_no_way_to_pay_while_it_is_pending),
        cmocka_unit_test(a_sale_shows_its_totals_and_items),
        cmocka_unit_test(a_sales_state_follows_the_clock_the_operator_and_the_counters),
        cmocka_unit_test(a_sales_name_is_safe_in_a_path),
        cmocka_unit_test(unknown_payment_fields_are_null),
    };

    return cmocka_run_group_tests_name("model_order", tests, nullptr, nullptr);
}
