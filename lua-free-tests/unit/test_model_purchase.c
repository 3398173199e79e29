/* Purchase parsing, gate tokens, the precheck and outcomes. */
#include "core/model/purchase.h"
#include "core/auth/gate_token.h"
#include "lua-free-tests/unit/check.h"

TEST(a_body_names_an_item_and_a_quantity_within_the_sales_limits)
{
    const char *const cases[][2] = {
        {"", "several items"},
        {"{\"item\":\"L\"}", "\"item\" is \"L\", which is not"},
        {"{\"item\":\"M\\u0000\"}", "\"item\" is \"M?\""},
        {"{\"item\":1}", "\"item\" is 1,"},
        {"{\"item\":\"M\",\"quantity\":0}", "quantity"},
        {"{\"item\":\"M\",\"quantity\":4}",
         "\"quantity\" is 4, but must be an integer from 1 to 3"},
        {"{\"item\":\"M\",\"quantity\":-1}", "quantity"},
        {"{\"item\":\"M\",\"quantity\":1.5}", "quantity"},
        {"{\"item\":\"M\",\"quantity\":\"2\"}", "quantity"},
        {"{\"item\":\"M\",\"quantity\":4294967297}", "quantity"},
        {"{\"item\":\"M\",\"qty\":2}", "unknown key: \"qty\""},
        {"{\"item\":\"M\",\"item\":\"S\"}", "twice: \"item\""},
        {"{\"item\":[]}", "\"item\" is an array"},
        {"{\"item\":\"M\",\"token\":1}", "token"},
        {"{\"item\":\"M\",\"quantity\":3,\"token\":\"t\"}", nullptr},
    };
    sk_sale_t sale = create_sample_sale();
    sk_purchase_t purchase;

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_error(sk_purchase_parse(sk_text_from_string(cases[i][0]), &sale, &purchase),
                     cases[i][1], cases[i][0]);
    }
    assert_true(purchase.lines[0].item == 1 && purchase.quantity == 3);
    assert_true(sk_text_equals_string((sk_text_t){purchase.token, purchase.token_len}, "t"));
}

TEST(the_body_is_optional_where_the_sale_leaves_no_choice)
{
    const sk_text_t bodies[] = {{}, BYTES("\n"), BYTES("{\"item\":null,\"token\":null}")};
    sk_sale_t sale = create_sample_sale();
    sk_purchase_t purchase;

    sale.item_count = 1;
    for (size_t i = 0; i < SK_COUNT(bodies); i++) {
        assert_null(sk_purchase_parse(bodies[i], &sale, &purchase));
        assert_true(purchase.lines[0].item == 0 && purchase.quantity == 1 &&
                    purchase.token_len == 0);
    }
}

TEST(a_gate_token_is_for_one_buyer_one_sale_and_one_expiry_under_either_key)
{
    sk_keyring_t old = {};
    sk_keyring_t both = {};
    sk_sale_t sale = create_sample_sale();
    sk_buf_t buf = {};
    const int64_t now = SAMPLE_NOW_MS;

    assert_null(sk_keyring_add(&old, BYTES(SAMPLE_SECRET)));
    sk_gate_token_issue(&old, &sale, "alice", now + 1, &buf);
    sk_text_t token = sk_buf_get_text(&buf);
    assert_null(sk_keyring_add(&both, BYTES(SAMPLE_SECRET_DECODED)));
    assert_int_equal(sk_gate_token_verify(&both, &sale, "alice", token, now), SK_BAD_TOKEN);
    assert_null(sk_keyring_add(&both, BYTES(SAMPLE_SECRET)));
    assert_int_equal(sk_gate_token_verify(&both, &sale, "alice", token, now), SK_OK);
    assert_int_equal(sk_gate_token_verify(&both, &sale, "alice", token, now + 1), SK_TOKEN_EXPIRED);
    assert_int_equal(sk_gate_token_verify(&both, &sale, "bob", token, now), SK_BAD_TOKEN);
    assert_int_equal(sk_gate_token_verify(&both, &sale, "alice", (sk_text_t){}, now), SK_BAD_TOKEN);

    /* A rebuild must not invalidate issued tokens. */
    sale.epoch++;
    assert_int_equal(sk_gate_token_verify(&both, &sale, "alice", token, now), SK_OK);
    for (size_t at = 0; at + 1 < buf.len; at++) {
        buf.data[at] ^= 1;
        assert_int_equal(sk_gate_token_verify(&both, &sale, "alice", token, now), SK_BAD_TOKEN);
        buf.data[at] ^= 1;
    }
    /* The same bytes, divided elsewhere between the sale and the buyer. */
    strcpy(sale.name, "dropa");
    assert_int_equal(sk_gate_token_verify(&both, &sale, "lice", token, now), SK_BAD_TOKEN);
    sk_buf_free(&buf);
    sk_keyring_free(&old);
    sk_keyring_free(&both);
}

TEST(the_precheck_returns_the_most_specific_outcome)
{
    const sk_order_t first = {.attempt = 1, .state = SK_ORDER_EXPIRED, .pay_by_ms = 1};
    const sk_order_t last = {.attempt = 2, .state = SK_ORDER_CANCELLED, .pay_by_ms = 1};
    const sk_order_t rejected = {.attempt = 2, .state = SK_ORDER_REJECTED};
    const struct {
        sk_counters_t counters;
        const sk_order_t *previous;
        sk_outcome_e token;
        sk_outcome_e outcome;
        uint32_t attempt;
    } cases[] = {
        {{.left = {0, 2}}, nullptr, SK_OK, SK_OK, 1},
        {{.left = {0, 2}}, &first, SK_OK, SK_OK, 2},
        {{.left = {0, 2}}, &rejected, SK_OK, SK_OK, 2},
        {{.left = {0, 2}}, &last, SK_OK, SK_ATTEMPTS_EXHAUSTED, 0},
        {{.left = {0, 2}}, nullptr, SK_TOKEN_EXPIRED, SK_TOKEN_EXPIRED, 0},
        {{.left = {0, 1}}, nullptr, SK_OK, SK_NOT_ENOUGH_STOCK, 0},
        {{.left = {4, 0}}, nullptr, SK_OK, SK_NOT_ENOUGH_STOCK, 0},
        {{.paid = 9}, nullptr, SK_TOKEN_EXPIRED, SK_ALL_HELD, 0},
        {{.paid = 9}, &last, SK_OK, SK_ATTEMPTS_EXHAUSTED, 0},
        {{.paid = 10}, &last, SK_OK, SK_SOLD_OUT, 0},
    };
    sk_sale_t sale = create_sample_sale();
    sk_order_t order = create_sample_order();

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_int_equal(sk_purchase_precheck(&sale, &cases[i].counters, cases[i].previous,
                                              (sk_admission_t){.outcome = cases[i].token}, &order),
                         cases[i].outcome);
        assert_true(cases[i].outcome != SK_OK || order.attempt == cases[i].attempt);
    }
    order.created_at_ms--;
    assert_int_equal(
        sk_purchase_precheck(&sale, &cases[0].counters, nullptr, (sk_admission_t){}, &order),
        SK_NOT_STARTED);
}

TEST(a_ranked_order_needs_gate_slots_and_units_that_may_become_free)
{
    /* The order is for 2 units of the second item, whose stock is 6. */
    const struct {
        sk_counters_t counters;
        sk_outcome_e outcome;
    } cases[] = {
        {{.left = {0, 2}, .items[1].free = 6}, SK_OK},
        {{.left = {0, 2}, .paid = 4, .items[1].paid = 4}, SK_OK},
        {{.left = {9, 1}, .items[1].free = 6}, SK_GATE_FULL},
        {{.left = {9, 9}, .items = {{.waiting = SK_WAITING_MAX - 2}, {.waiting = 1}}}, SK_OK},
        {{.left = {9, 9}, .items = {{.waiting = SK_WAITING_MAX - 1}, {.waiting = 1}}},
         SK_GATE_FULL},
        {{.left = {9, 0}, .paid = 5, .items[1].paid = 5}, SK_NOT_ENOUGH_STOCK},
        {{.left = {9, 9}, .paid = 10, .items = {{.paid = 4}, {.paid = 6}}}, SK_SOLD_OUT},
    };
    sk_sale_t sale = create_sample_sale();
    sk_order_t order = create_sample_order();

    sale.allocation = SK_ALLOCATION_QUEUE;
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_int_equal(
            sk_purchase_precheck(&sale, &cases[i].counters, nullptr, (sk_admission_t){}, &order),
            cases[i].outcome);
    }
}

TEST(losing_and_withdrawing_use_no_attempt)
{
    const struct {
        sk_order_t previous;
        uint32_t withdrawal_count;
    } cases[] = {
        {{.attempt = 2, .state = SK_ORDER_LOST, .withdrawal_count = 3}, 3},
        {{.attempt = 2, .state = SK_ORDER_CANCELLED, .withdrawal_count = 3}, 4},
        {{.attempt = 1, .state = SK_ORDER_CANCELLED, .withdrawal_count = 3, .pay_by_ms = 1}, 3},
        {{.attempt = 2, .state = SK_ORDER_CANCELLED, .withdrawal_count = SK_WITHDRAWALS_MAX},
         SK_WITHDRAWALS_MAX},
    };
    sk_sale_t sale = create_sample_sale();
    sk_order_t order = create_sample_order();

    sale.allocation = SK_ALLOCATION_QUEUE;
    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_int_equal(sk_purchase_precheck(&sale, &(sk_counters_t){.left = {9, 9}},
                                              &cases[i].previous, (sk_admission_t){}, &order),
                         SK_OK);
        assert_int_equal(order.attempt, 2);
        assert_int_equal(order.withdrawal_count, cases[i].withdrawal_count);
    }
}

TEST(early_access_moves_only_the_start)
{
    const sk_counters_t counters = {.left = {1, 1}};
    sk_sale_t sale = create_sample_sale();
    int64_t early_ms = sale.early_starts_at_ms = sale.starts_at_ms - 1000;

    assert_int_equal(sk_check_sale_state(&sale, &counters, early_ms - 1, true), SK_NOT_STARTED);
    assert_int_equal(sk_check_sale_state(&sale, &counters, early_ms, true), SK_OK);
    assert_int_equal(sk_check_sale_state(&sale, &counters, early_ms, false), SK_NOT_STARTED);
    assert_int_equal(sk_check_sale_state(&sale, &(sk_counters_t){}, early_ms, true), SK_ALL_HELD);
    sale.paused = true;
    assert_int_equal(sk_check_sale_state(&sale, &counters, early_ms, true), SK_PAUSED);
}

TEST(every_refusal_is_a_problem_document_with_its_status_and_code)
{
    for (sk_outcome_e outcome = SK_BAD_REQUEST; outcome < SK_OUTCOME_COUNT; outcome++) {
        sk_json_field_t fields[3];
        sk_buf_t buf = {};
        uint64_t status;

        sk_json_init_field(&fields[0], "status", nullptr);
        sk_json_init_field(&fields[1], "code", nullptr);
        sk_json_init_field(&fields[2], "detail", nullptr);
        sk_outcome_add_problem(&buf, outcome, "a \"b\"");
        assert_null(sk_json_extract_fields(sk_buf_get_text(&buf), fields, SK_COUNT(fields), 0));
        assert_true(
            sk_text_parse_number(sk_json_get_field_text(&fields[0], SK_JSON_NUMBER), 599, &status));
        assert_int_equal(status, sk_outcomes[outcome].status);
        assert_string_equal(fields[1].text, sk_outcomes[outcome].code);
        assert_string_equal(fields[2].text, "a \"b\"");
        sk_buf_free(&buf);
    }
}

TEST(retry_after_is_spread_and_never_too_early)
{
    uint64_t seen = 0;

    for (size_t round = 0; round < 100; round++) {
        int64_t seconds =
            sk_outcome_get_retry_after(SK_RATE_LIMITED, 4001, (uint32_t) get_random_bits());
        assert_in_range(seconds, 5, 15);
        seen |= UINT64_C(1) << seconds;
        assert_true(sk_outcome_get_retry_after(SK_BUSY, 0, (uint32_t) get_random_bits()) >= 1);
    }
    assert_true(__builtin_popcountll(seen) > 1);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_names_an_item_and_a_quantity_within_the_sales_limits),
        cmocka_unit_test(the_body_is_optional_where_the_sale_leaves_no_choice),
        cmocka_unit_test(a_gate_token_is_for_one_buyer_one_sale_and_one_expiry_under_either_key),
        cmocka_unit_test(the_precheck_returns_the_most_specific_outcome),
        cmocka_unit_test(a_ranked_order_needs_gate_slots_and_units_that_may_become_free),
        cmocka_unit_test(losing_and_withdrawing_use_no_attempt),
        cmocka_unit_test(early_access_moves_only_the_start),
        cmocka_unit_test(every_refusal_is_a_problem_document_with_its_status_and_code),
        cmocka_unit_test(retry_after_is_spread_and_never_too_early),
    };

    return cmocka_run_group_tests_name("model_purchase", tests, nullptr, nullptr);
}
