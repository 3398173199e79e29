/* Prices, times, durations and CSV cells. Each test owns its memory; one thread. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/base/csv.h"
#include "core/model/money.h"
#include "core/model/sale.h"
#include "core/base/text.h"
#include "core/base/time_format.h"

constexpr int SEED = 20'240'229;
constexpr int ROUNDS = 5000;

static int64_t
generate_number(unsigned *seed, int64_t max)
{
    uint64_t bits = (uint64_t) rand_r(seed) << 31 | (uint64_t) rand_r(seed);
    return (int64_t) ((bits >> rand_r(seed) % 56) % ((uint64_t) max + 1));
}

static void
currencies_have_their_decimals(void **)
{
    assert_int_equal(sk_currency_get_decimals(sk_text_from_string("JPY")), 0);
    assert_int_equal(sk_currency_get_decimals(sk_text_from_string("CNY")), 2);
    assert_int_equal(sk_currency_get_decimals(sk_text_from_string("KWD")), 3);
    assert_int_equal(sk_currency_get_decimals(sk_text_from_string("UYW")), 4);
    const char *const unknown[] = {"", "US", "RMB", "USD ", "USD USN", "XXX"};
    for (size_t i = 0; i < SK_COUNT(unknown); i++) {
        assert_int_equal(sk_currency_get_decimals(sk_text_from_string(unknown[i])), -1);
    }
}

static void
prices_are_exact_or_refused(void **)
{
    static const struct {
        const char *text;
        int decimals;
        int64_t minor_units; /* -1: refused */
    } cases[] = {
        {"99", 2, 9900},
        {"99.5", 2, 9950},
        {"0.07", 2, 7},
        {"1.234", 3, 1234},
        {"1200", 0, 1200},
        {"90000000000.00", 2, SK_PRICE_MAX},
        {"90000000000.01", 2, -1},
        {"99999999999999999999999", 2, -1},
        {"99.5", 0, -1},
        {"1.000", 2, -1},
        {"1,234.00", 2, -1},
        {"99,00", 2, -1},
        {"1.2.3", 3, -1},
        {"-1", 2, -1},
        {"1e3", 2, -1},
        {"$5", 2, -1},
        {"5.", 2, -1},
        {".5", 2, -1},
        {"", 2, -1},
    };

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        int64_t price = -1;
        const char *error = sk_money_parse(sk_text_from_string(cases[i].text), cases[i].decimals,
                                           SK_PRICE_MAX, &price);
        assert_int_equal(price, cases[i].minor_units);
        assert_int_equal(error == nullptr, cases[i].minor_units >= 0);
    }
    assert_string_equal(sk_money_format(5, 2).text, "0.05");
    assert_string_equal(sk_money_format(1200, 0).text, "1200");
}

static void
durations_need_units_in_order(void **)
{
    const char *const refused[] = {"",   "15",  "m",   "1.5h", "30m1h",       "1m1m",
                                   "1M", "1 m", "-1s", "1h30", "99999999999s"};
    int64_t duration_ms = -1;

    assert_true(sk_duration_parse(sk_text_from_string("1d2h3m4s5ms"), &duration_ms));
    assert_int_equal(duration_ms, 93784005);
    assert_true(sk_duration_parse(sk_text_from_string("250ms"), &duration_ms));
    assert_int_equal(duration_ms, 250);
    assert_true(sk_duration_parse(sk_text_from_string("0"), &duration_ms));
    assert_int_equal(duration_ms, 0);
    for (size_t i = 0; i < SK_COUNT(refused); i++) {
        assert_false(sk_duration_parse(sk_text_from_string(refused[i]), &duration_ms));
    }
}

static void
times_need_an_offset_and_a_real_date(void **)
{
    const char *const same_moment[] = {
        "2024-02-29T12:00:00Z",      "2024-02-29t12:00:00.0004z", "2024-02-29 20:00+08",
        "2024-02-29 17:30:00 +0530", "2024-03-01T01:00:00+13:00", "2024-02-29T08:30:00-03:30",
    };
    const char *const refused[] = {
        "",
        "2024-02-29",
        "2023-02-29T12:00:00Z",
        "2024-13-01T12:00:00Z",
        "2024-02-29T24:00:00Z",
        "2024-02-29T12:00:61Z",
        "2024-02-29T12:00:00.Z",
        "2024-02-29T12:00:00+8",
        "2024-02-29T12:00:00+24:00",
        "2024-02-29T12:00:00 CST",
        "2024-02-29T12:00:00Z ",
        "01/02/2024 12:00Z",
        "1969-12-31T23:59:59Z",
        "9999-12-31T23:59:59-01:00",
    };
    int64_t time_ms = 0;

    for (size_t i = 0; i < SK_COUNT(same_moment); i++) {
        assert_null(sk_time_parse(sk_text_from_string(same_moment[i]), &time_ms));
        assert_int_equal(time_ms, INT64_C(1709208000000));
    }
    for (size_t i = 0; i < SK_COUNT(refused); i++) {
        assert_non_null(sk_time_parse(sk_text_from_string(refused[i]), &time_ms));
    }
    assert_string_equal(sk_time_parse(sk_text_from_string("2024-02-29T12:00"), &time_ms),
                        "has no UTC offset");
}

static void
what_is_written_reads_back(void **)
{
    unsigned seed = SEED;

    for (int round = 0; round < ROUNDS; round++) {
        int64_t read = -1;
        int64_t price = generate_number(&seed, SK_PRICE_MAX);
        sk_money_text_t money = sk_money_format(price, round % 5);
        assert_null(
            sk_money_parse(sk_text_from_string(money.text), round % 5, SK_PRICE_MAX, &read));
        assert_int_equal(read, price);

        int64_t time_ms = 1 + generate_number(&seed, SK_TIME_MAX_MS - 1);
        char time[SK_TIME_SIZE];
        sk_text_format_time(time, time_ms);
        assert_null(sk_time_parse(sk_text_from_string(time), &read));
        assert_int_equal(read, time_ms);

        assert_true(
            sk_duration_parse(sk_text_from_string(sk_duration_format(time_ms).text), &read));
        assert_int_equal(read, time_ms);
    }
}

static void
cells_stay_text_in_a_spreadsheet(void **)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"张三", "张三"},
        {"a@example.com", "a@example.com"},
        {"42", "42"},
        {"42.5", "42.5"},
        {"0", "0"},
        {"e1", "e1"},
        {"13800138000", "13800138000"},
        {"1234567890123456789", "'1234567890123456789"},
        {"007", "'007"},
        {"1.50", "'1.50"},
        {"1e5", "'1e5"},
        {"3/4", "'3/4"},
        {"=A1", "'=A1"},
        {"  +A1", "'  +A1"},
        {"-x", "'-x"},
        {"@x", "'@x"},
        {"＝A1", "'＝A1"},
        {"'x", "''x"},
        {"a;=A1", "\"a;=A1\""},
        {"=T(\"a\",1)", "\"'=T(\"\"a\"\",1)\""},
    };

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        sk_buf_t cell = {};
        sk_csv_add_cell(&cell, sk_text_from_string(cases[i][0]));
        sk_buf_add(&cell, "", 1);
        assert_string_equal(cell.data, cases[i][1]);
        sk_buf_free(&cell);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(currencies_have_their_decimals),
        cmocka_unit_test(prices_are_exact_or_refused),
        cmocka_unit_test(durations_need_units_in_order),
        cmocka_unit_test(times_need_an_offset_and_a_real_date),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(cells_stay_text_in_a_spreadsheet),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
