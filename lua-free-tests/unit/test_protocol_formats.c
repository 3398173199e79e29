/*
 * The bytes stored in Redis, RabbitMQ and the change log. A change to them needs a new version, and
 * orders of version 1 must stay readable.
 */
#include "core/protocol/keys.h"
#include "core/protocol/report.h"
#include "lua-free-tests/unit/check.h"

#define NOW SAMPLE_NOW_BYTES
#define ID SAMPLE_ID_BYTES
#define ORDER_V1 SAMPLE_ORDER_V1
#define ORDER_WITH(version_tag, lines) ID version_tag "\0\x01\0\0\0" lines NOW "\0\005alice\0\0\0"
#define ORDER ORDER_WITH("\x42", "\x01\x01\x02\x90\x03")
#define PAYMENT_V1 "\006stripe\004pi_1\x01" ID "\0\0\x91\x03\003usd\0"
#define PAYMENT "\006stripe\004pi_1\x01" ID "\x40\0\x91\x03\003usd\0\x91\x03\0"
#define RECORD_FIELDS                                                                              \
    "\x07\x03\xac\x02\004drop\005Café\003USD\007/p/{id}\0" NOW                                     \
    "\0\0\0\x03\x02\0\x02\x05\xe8\x07\0"                                                           \
    "\0\0\0\x02\001S\x64\x04\0\0\001M\xc8\x01\x06\0\0"
#define RECORD "\x02" RECORD_FIELDS
#define MESSAGE_HEAD "\x01" NOW
#define ORDERS_PART "\x01\x03\x01" ORDER "\x01"
#define MESSAGE_WITH(order, notification_tail)                                                     \
    MESSAGE_HEAD "\x01\x03\x01" order "\x01\x02\0\006stripe\004pi_1\x01" ID                        \
                 "\x91\x03\003USD" NOW notification_tail "\x03" ID                                 \
                 "\x01\0\x04\x07\xac\x02\x05\x07\x04\x06" ID                                       \
                 "\035weixin://wxpay/bizpayurl?pr=a\x07" ID
#define MESSAGE MESSAGE_WITH(ORDER, "\x06\x02\0\x91\x03\0\0")
#define CHANGES_WITH(order, payment)                                                               \
    "\0\x01\x01\x02\x01" order "\x01" payment "\x02\x06\0\x01" payment "\x03\0\x01" order          \
    "\0\x04" ID "\x05\x01\x01\x02\0\x02\x06\x01\x09\x07\006record"
#define CHANGES CHANGES_WITH(ORDER, PAYMENT)

/* How many parts the message has, or -1. */
static int
count_parts(sk_text_t message)
{
    int64_t sent_at_ms;
    sk_reader_t in = sk_message_open(message, &sent_at_ms);
    int count = 0;

    for (sk_part_t part; sk_message_read_part(&in, &part); count++) {
        sk_part_free(&part);
    }
    return sk_wire_is_complete(&in) ? count : -1;
}

TEST(numbers_round_trip_and_respect_their_limit)
{
    for (size_t round = 0; round < 2000; round++) {
        uint64_t number = round == 0 ? UINT64_MAX : (get_random_bits() >> round % 64) | 1;
        sk_buf_t buf = {};
        sk_wire_add_number(&buf, number);

        sk_reader_t in = {.rest = sk_buf_get_text(&buf)};
        sk_reader_t strict = in;
        assert_true(sk_wire_read_number(&in, number) == number && sk_wire_is_complete(&in));
        assert_true(sk_wire_read_number(&strict, number - 1) == 0 && strict.failed);
        sk_buf_free(&buf);
    }
    sk_reader_t too_wide = {.rest = BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02")};
    assert_true(sk_wire_read_number(&too_wide, UINT64_MAX) == 0 && too_wide.failed);
}

TEST(an_order_has_its_stored_bytes)
{
    sk_order_t order = create_sample_order();
    sk_order_t decoded;
    sk_buf_t buf = {};

    sk_order_encode(&order, &buf);
    assert_buffer_equal(&buf, BYTES(ORDER));
    assert_true(sk_order_decode(BYTES(ORDER), &decoded));
    sk_order_encode(&decoded, &buf);
    assert_buffer_equal(&buf, BYTES(ORDER));
    assert_false(sk_order_decode(BYTES(ORDER "x"), &decoded));
}

TEST(an_order_is_read_up_to_its_limits_and_no_further)
{
    sk_order_t largest = {.state = SK_ORDER_LOST,
                          .attempt = SK_ATTEMPTS_MAX,

                          .pay_by_ms = SK_TIME_MAX_MS};
    sk_order_add_line(&largest,
                      (sk_order_line_t){SK_ITEMS_MAX - 1, SK_QUANTITY_MAX, SK_AMOUNT_MAX});
    memset(largest.buyer, 'b', SK_BUYER_MAX);
    sk_order_t orders[] = {largest, largest, largest, largest, largest,
                           largest, largest, largest, largest, largest};

    orders[1].state++;
    orders[2].lines[0].item++;
    orders[3].lines[0].quantity++;
    orders[4].lines[0].quantity = 0;
    orders[5].attempt++;
    orders[6].lines[0].amount++;
    orders[7].pay_by_ms++;
    orders[8].buyer[0] = '\0';
    orders[9].buyer[5] = '\xff';
    for (size_t i = 0; i < SK_COUNT(orders); i++) {
        sk_buf_t buf = {};
        sk_order_encode(&orders[i], &buf);
        assert_int_equal(sk_order_decode(sk_buf_get_text(&buf), &largest), i == 0);
        sk_buf_free(&buf);
    }
}

TEST(a_record_has_its_stored_bytes_and_may_have_later_fields)
{
    sk_sale_t sale = create_sample_sale();
    sk_sale_t decoded;
    sk_buf_t buf = {};

    sk_sale_encode(&sale, &buf);
    assert_buffer_equal(&buf, BYTES(RECORD));
    assert_false(sk_sale_decode(BYTES("\x01" RECORD_FIELDS), &decoded));
    assert_true(sk_sale_decode(BYTES(RECORD "later fields"), &decoded));
    sk_sale_encode(&decoded, &buf);
    assert_buffer_equal(&buf, BYTES(RECORD));
}

TEST(counters_are_bitfields_u32s_and_need_their_mark)
{
    sk_counters_t counters = {.paid = 258, .left = {4, 6}, .items[1] = {7, 8, 9, 1}};
    sk_buf_t buf = {};

    sk_counters_encode(&counters, 2, &buf);
    assert_int_equal(buf.len, 4 * SK_COUNTER_LEFT(2));
    assert_memory_equal(buf.data, "\0\0\0\1\0\0\1\2\0\0\0\4", 12);
    assert_memory_equal(buf.data + buf.len - 20, "\0\0\0\6\0\0\0\7\0\0\0\x08\0\0\0\x09\0\0\0\1",
                        20);
    assert_true(sk_counters_decode(sk_buf_get_text(&buf), &counters));
    assert_true(counters.items[1].paid == 7 && counters.items[1].free == 8 &&
                counters.items[1].waiting == 9);
    sk_buf_free(&buf);
    assert_true(sk_counters_decode(BYTES("\0\0\0\1\0\0\1\3\0\0\0\5"), &counters));
    assert_true(counters.paid == 259 && counters.left[0] == 5 && counters.left[1] == 0);
    assert_false(sk_counters_decode(BYTES("\0\0\0\0\0\0\0\0\0\0\0\5"), &counters));
    assert_false(sk_counters_decode((sk_text_t){}, &counters));
}

TEST(a_message_of_version_1_has_its_queued_bytes)
{
    sk_buf_t buf = {};
    int64_t sent_at_ms;

    add_sample_message(&buf);
    assert_buffer_equal(&buf, BYTES(MESSAGE));

    const sk_text_t versions[] = {BYTES(MESSAGE), BYTES(MESSAGE_WITH(ORDER_V1, "\002{}"))};
    for (size_t i = 0; i < SK_COUNT(versions); i++) {
        sk_reader_t in = sk_message_open(versions[i], &sent_at_ms);
        sk_message_begin(&buf, sent_at_ms);
        for (sk_part_t part; sk_message_read_part(&in, &part); sk_part_free(&part)) {
            assert_int_equal(sk_part_get_sale(&part), 7);
            sk_message_append_part(&buf, &part);
        }
        assert_true(sk_wire_is_complete(&in));
        assert_buffer_equal(&buf, BYTES(MESSAGE));
    }
}

TEST(a_message_that_cannot_be_applied_is_refused)
{
    assert_int_equal(count_parts(BYTES(MESSAGE_HEAD ORDERS_PART)), 1);
    assert_int_equal(count_parts(BYTES(MESSAGE_HEAD)), -1);
    assert_int_equal(count_parts(BYTES("\x02" NOW ORDERS_PART)), -1);
    assert_int_equal(count_parts(BYTES(MESSAGE_HEAD ORDERS_PART "\x7f")), -1);
    /* A batch without entries; an entry without a result. */
    assert_int_equal(count_parts(BYTES(MESSAGE_HEAD "\x01\x03\0")), -1);
    assert_int_equal(count_parts(BYTES(MESSAGE_HEAD "\x01\x03\x01" ORDER "\0")), -1);
}

TEST(a_value_that_is_cut_short_is_never_read_as_whole)
{
    sk_order_t order;
    sk_sale_t sale;
    int complete = 0;

    for (size_t len = 0; len < BYTES(MESSAGE).len; len++) {
        int count = count_parts((sk_text_t){MESSAGE, len});
        assert_true(count == -1 || count == ++complete);
        assert_false(len < BYTES(ORDER).len && sk_order_decode((sk_text_t){ORDER, len}, &order));
        assert_false(len < BYTES(RECORD).len && sk_sale_decode((sk_text_t){RECORD, len}, &sale));
    }
    assert_int_equal(complete, 6);
}

TEST(the_change_log_has_its_stored_bytes_and_payloads_can_be_joined)
{
    sk_change_reader_t reader = {.in.rest = BYTES(CHANGES_WITH(ORDER_V1, PAYMENT_V1) CHANGES)};
    sk_change_t change;
    sk_buf_t buf = {};

    add_sample_changes(&buf);
    assert_buffer_equal(&buf, BYTES(CHANGES));
    assert_true(sk_change_read_next(&reader, &change) && change.kind == SK_CHANGE_VERSION);
    while (sk_change_read_next(&reader, &change)) {
        sk_change_append(&buf, &change);
    }
    assert_buffer_equal(&buf, BYTES(CHANGES CHANGES));

    reader.in = (sk_reader_t){.rest = BYTES("\0\x02")};
    assert_true(!sk_change_read_next(&reader, &change) && reader.in.failed);
}

TEST(a_report_has_its_stored_bytes)
{
    sk_report_t report;
    sk_buf_t buf = {};

    sk_report_encode(&(sk_report_t){SAMPLE_NOW_MS, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, &buf);
    assert_buffer_equal(&buf, BYTES(NOW "\1\2\3\4\5\6\7\10\11\12"));
    assert_true(sk_report_decode(BYTES(NOW "\1\2\3\4\5later fields"), &report));
    assert_true(report.backlog_age_ms == 2 && report.refunds_due == 4);
    assert_false(sk_report_decode(BYTES(NOW "\1\2\3"), &report));
}

TEST(keys_and_routes_have_their_names)
{
    sk_order_t order = create_sample_order();

    assert_string_equal(sk_format_record_key(7).text, "seckill:{7}:sale");
    assert_string_equal(sk_format_gate_key(7).text, "seckill:{7}:gate");
    assert_string_equal(sk_format_epoch_key(SK_KEY_HOLDS, 7, 3).text, "seckill:{7}:3:holds");
    assert_string_equal(sk_format_snapshot_key(3, &order.id).text,
                        "seckill:{7}:3:snapshot:" SAMPLE_ID);
    assert_string_equal(sk_format_queue_name(sk_get_queue_index(7)).text, "seckill.queue.3");
    assert_string_equal(sk_format_epoch_routing_key(7, 3).text, "orders.7.3");
    /* The starts of SHA-256("") and of SHA-256("abc"). */
    assert_string_equal(sk_format_limit_key(BYTES(""), BYTES("abc")).text,
                        "seckill:limit:e3b0c44298fc1c14ba7816bf8f01cfea414140de5dae2223");
}

TEST(an_order_of_version_1_is_read_and_an_unknown_version_is_not)
{
    sk_order_t order;
    sk_buf_t buf = {};

    assert_true(sk_order_decode(BYTES(ORDER_V1), &order));
    assert_true(order.line_count == 1 && order.quantity == 2 && order.amount == 400);
    sk_order_encode(&order, &buf);
    assert_buffer_equal(&buf, BYTES(ORDER));
    assert_true(sk_order_decode(BYTES(ID "\x06\x01\x02\x03\x90\x03" NOW NOW "\005alice"), &order));
    assert_true(order.state == SK_ORDER_REJECTED && order.attempt == 3 &&
                order.pay_by_ms == SAMPLE_NOW_MS);
    assert_false(sk_order_decode(BYTES(ORDER_WITH("\x41", "\x01\x01\x02\x90\x03")), &order));
    assert_false(sk_order_decode(BYTES(ORDER_WITH("\x43", "\x01\x01\x02\x90\x03")), &order));
}

TEST(an_order_with_several_lines_has_its_stored_bytes_and_totals)
{
    const sk_text_t stored = BYTES(ORDER_WITH("\x42", "\x02\x01\x02\x90\x03\0\x01\x64"));
    sk_order_t order;
    sk_buf_t buf = {};

    assert_true(sk_order_decode(stored, &order));
    assert_true(order.line_count == 2 && order.quantity == 3 && order.amount == 500);
    assert_true(order.lines[1].item == 0 && order.lines[1].quantity == 1 &&
                order.lines[1].amount == 100);
    sk_order_encode(&order, &buf);
    assert_buffer_equal(&buf, stored);
    assert_false(sk_order_decode(BYTES(ORDER_WITH("\x42", "\0")), &order));
}

TEST(order_lines_are_distinct_and_bounded_in_count_and_totals)
{
    const struct {
        uint32_t line_count;
        uint32_t item_step;
        uint32_t quantity;
        int64_t amount;
        bool is_valid;
    } cases[] = {
        {SK_ORDER_LINES_MAX, 1, SK_QUANTITY_MAX / SK_ORDER_LINES_MAX,
         SK_AMOUNT_MAX / SK_ORDER_LINES_MAX, true},
        {SK_ORDER_LINES_MAX + 1, 1, 1, 1, false},
        {2, 0, 1, 1, false},
        {2, 1, SK_QUANTITY_MAX / 2 + 1, 1, false},
        {2, 1, 1, SK_AMOUNT_MAX / 2 + 1, false},
    };
    const sk_text_t head = BYTES(ID "\x42\0\x01\0\0\0");
    const sk_text_t tail = BYTES(NOW "\0\005alice\0\0\0");

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        sk_buf_t buf = {};
        sk_order_t order;
        sk_buf_add(&buf, head.data, head.len);
        sk_wire_add_number(&buf, cases[i].line_count);
        for (uint32_t line = 0; line < cases[i].line_count; line++) {
            sk_wire_add_number(&buf, line * cases[i].item_step);
            sk_wire_add_number(&buf, cases[i].quantity);
            sk_wire_add_number(&buf, (uint64_t) cases[i].amount);
        }
        sk_buf_add(&buf, tail.data, tail.len);
        assert_int_equal(sk_order_decode(sk_buf_get_text(&buf), &order), cases[i].is_valid);
        sk_buf_free(&buf);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_round_trip_and_respect_their_limit),
        cmocka_unit_test(an_order_has_its_stored_bytes),
        cmocka_unit_test(an_order_is_read_up_to_its_limits_and_no_further),
        cmocka_unit_test(a_record_has_its_stored_bytes_and_may_have_later_fields),
        cmocka_unit_test(counters_are_bitfields_u32s_and_need_their_mark),
        cmocka_unit_test(a_message_of_version_1_has_its_queued_bytes),
        cmocka_unit_test(a_message_that_cannot_be_applied_is_refused),
        cmocka_unit_test(a_value_that_is_cut_short_is_never_read_as_whole),
        cmocka_unit_test(the_change_log_has_its_stored_bytes_and_payloads_can_be_joined),
        cmocka_unit_test(a_report_has_its_stored_bytes),
        cmocka_unit_test(keys_and_routes_have_their_names),
        cmocka_unit_test(an_order_of_version_1_is_read_and_an_unknown_version_is_not),
        cmocka_unit_test(an_order_with_several_lines_has_its_stored_bytes_and_totals),
        cmocka_unit_test(order_lines_are_distinct_and_bounded_in_count_and_totals),
    };

    return cmocka_run_group_tests_name("protocol_formats", tests, nullptr, nullptr);
}
