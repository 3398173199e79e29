/* The payment state machine. */
#include "core/model/payment_state.h"
#include "lua-free-tests/unit/check.h"

constexpr int HISTORY_MAX = 7;
constexpr int RANDOM_HISTORY_COUNT = 300;
constexpr int64_t SUBTOTAL = 400; /* the sample order's amount */
constexpr int64_t CHARGED = 500;

typedef struct {
    sk_notification_type_e type;
    int64_t amount;
    int64_t occurred_at_ms;
    const char *refund_id;
} step_t;

#define SUCCESS {SK_NOTIFICATION_SUCCEEDED, .amount = CHARGED}
#define TOTAL(amount, time) {SK_NOTIFICATION_REFUNDED, amount, time, nullptr}
#define PART(id, amount, time) {SK_NOTIFICATION_REFUNDED, amount, time, id}
#define FAILURE(id, amount, time) {SK_NOTIFICATION_REFUND_FAILED, amount, time, id}
#define DISPUTE(name) {.type = SK_NOTIFICATION_DISPUTE_##name}

typedef struct {
    sk_payment_state_t state;
    sk_order_t order;
    sk_late_units_e late_units;
    bool was_refund_due;
} fixture_t;

static sk_notification_t
create_notification(step_t step)
{
    sk_notification_t notification = create_sample_notification();

    notification.type = step.type;
    notification.has_order = step.type == SK_NOTIFICATION_SUCCEEDED;
    notification.amount = step.amount;
    notification.has_subtotal = true;
    notification.subtotal = SUBTOTAL;
    notification.occurred_at_ms = step.occurred_at_ms;
    strcpy(notification.refund_id, step.refund_id != nullptr ? step.refund_id : "");
    return notification;
}

static fixture_t
create_fixture(sk_order_state_e order_state)
{
    sk_notification_t notification = create_sample_notification();
    fixture_t fixture = {sk_payment_create_state(&notification), .order = create_sample_order()};

    fixture.order.state = order_state;
    return fixture;
}

/* Applies the effect to the order, as the worker does, and checks that it is legal. */
static void
resolve_fixture(fixture_t *fixture)
{
    sk_payment_effect_e effect = sk_payment_resolve(
        &fixture->state, &(sk_payment_context_t){&fixture->order, "USD", fixture->late_units});

    if (effect == SK_EFFECT_PAY_ORDER) {
        assert_false(fixture->was_refund_due);
        assert_true(fixture->order.state == SK_ORDER_UNPAID ||
                    fixture->order.state == SK_ORDER_EXPIRED);
        fixture->order.state = SK_ORDER_PAID;
    } else if (effect == SK_EFFECT_REFUND_ORDER) {
        assert_int_equal(fixture->order.state, SK_ORDER_PAID);
        fixture->order.state = SK_ORDER_REFUNDED;
    }
    fixture->was_refund_due |= fixture->state.payment.status == SK_PAYMENT_REFUND_DUE;
}

static void
deliver_notification(fixture_t *fixture, const sk_notification_t *notification)
{
    if (sk_payment_record(&fixture->state, notification)) {
        resolve_fixture(fixture);
    }
}

static void
deliver_step(fixture_t *fixture, step_t step)
{
    sk_notification_t notification = create_notification(step);
    sk_buf_t stored = {};

    deliver_notification(fixture, &notification);
    sk_refunds_encode(&fixture->state.refunds, &stored);
    sk_list_free(&fixture->state.refunds);
    assert_true(sk_refunds_decode(sk_buf_get_text(&stored), &fixture->state.refunds));
    sk_buf_free(&stored);
}

/* After each step, repeats a random earlier one. */
static sk_payment_t
run_history(const step_t *steps, size_t count, sk_order_state_e order_state)
{
    fixture_t fixture = create_fixture(order_state);

    for (size_t i = 0; i < count; i++) {
        deliver_step(&fixture, steps[i]);
        deliver_step(&fixture, steps[get_random_below(i + 1)]);
    }
    assert_int_equal(fixture.order.state == SK_ORDER_PAID,
                     fixture.state.payment.status == SK_PAYMENT_ACCEPTED);
    sk_list_free(&fixture.state.refunds);
    return fixture.state.payment;
}

static void
swap_steps(step_t *a, step_t *b)
{
    step_t saved = *a;
    *a = *b;
    *b = saved;
}

/* Runs every permutation of the steps from index `first`. */
static void
check_permutations(step_t *steps, size_t first, size_t count, sk_order_state_e order_state,
                   const sk_payment_t *expected)
{
    if (first == count) {
        sk_payment_t actual = run_history(steps, count, order_state);
        assert_int_equal(actual.status, expected->status);
        assert_int_equal(actual.refunded, expected->refunded);
        assert_int_equal(actual.dispute, expected->dispute);
        assert_true(actual.amount == CHARGED && actual.subtotal == SUBTOTAL);
    }
    for (size_t i = first; i < count; i++) {
        swap_steps(&steps[first], &steps[i]);
        check_permutations(steps, first + 1, count, order_state, expected);
        swap_steps(&steps[first], &steps[i]);
    }
}

TEST(every_order_of_arrival_gives_the_expected_state)
{
    struct {
        sk_payment_status_e status;
        sk_dispute_e dispute;
        int64_t refunded;
        size_t count;
        step_t steps[HISTORY_MAX];
    } cases[] = {
        {SK_PAYMENT_ACCEPTED, SK_DISPUTE_NONE, 400, 3, {SUCCESS, TOTAL(100, 1), TOTAL(400, 2)}},
        {SK_PAYMENT_REFUNDED, SK_DISPUTE_NONE, 500, 2, {SUCCESS, TOTAL(SK_AMOUNT_UNKNOWN, 0)}},
        {SK_PAYMENT_REFUNDED,
         SK_DISPUTE_NONE,
         500,
         3,
         {SUCCESS, PART("a", 250, 1), PART("b", 250, 1)}},
        {SK_PAYMENT_REFUND_DUE,
         SK_DISPUTE_NONE,
         0,
         3,
         {SUCCESS, TOTAL(500, 1), FAILURE("a", 500, 1)}},
        {SK_PAYMENT_REFUND_DUE,
         SK_DISPUTE_NONE,
         0,
         3,
         {SUCCESS, TOTAL(500, 0), FAILURE("", SK_AMOUNT_UNKNOWN, 0)}},
        {SK_PAYMENT_REFUNDED,
         SK_DISPUTE_NONE,
         500,
         4,
         {SUCCESS, TOTAL(500, 1), FAILURE("a", 500, 2), TOTAL(500, 3)}},
        {SK_PAYMENT_REFUND_DUE,
         SK_DISPUTE_NONE,
         300,
         4,
         {SUCCESS, TOTAL(200, 1), TOTAL(500, 2), FAILURE("a", 200, 3)}},
        {SK_PAYMENT_ACCEPTED,
         SK_DISPUTE_NONE,
         100,
         4,
         {SUCCESS, PART("a", 100, 1), PART("b", 200, 2), FAILURE("b", 200, 3)}},
        {SK_PAYMENT_REFUND_DUE,
         SK_DISPUTE_NONE,
         250,
         4,
         {SUCCESS, PART("a", 250, 1), PART("b", 250, 2), FAILURE("a", 250, 3)}},
        {SK_PAYMENT_REFUNDED,
         SK_DISPUTE_NONE,
         500,
         4,
         {SUCCESS, PART("a", 500, 1), FAILURE("a", 500, 2), PART("b", 500, 3)}},
        {SK_PAYMENT_ACCEPTED,
         SK_DISPUTE_WON,
         0,
         4,
         {SUCCESS, DISPUTE(OPENED), DISPUTE(WON), {.type = SK_NOTIFICATION_FAILED}}},
        {SK_PAYMENT_REFUNDED,
         SK_DISPUTE_LOST,
         500,
         7,
         {SUCCESS,
          TOTAL(100, 1),
          TOTAL(500, 2),
          FAILURE("a", 400, 3),
          DISPUTE(OPENED),
          DISPUTE(LOST),
          {.type = SK_NOTIFICATION_FAILED}}},
    };

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        check_permutations(cases[i].steps, 0, cases[i].count, SK_ORDER_UNPAID,
                           &(sk_payment_t){.status = cases[i].status,
                                           .dispute = cases[i].dispute,
                                           .refunded = cases[i].refunded});
    }
}

static step_t
generate_step(void)
{
    static const char *const ids[] = {"", "", "a", "b"};
    static const int64_t amounts[] = {SK_AMOUNT_UNKNOWN, 0, 100, 250, 400, 500, 600};
    static const sk_notification_type_e types[] = {
        SK_NOTIFICATION_REFUNDED,       SK_NOTIFICATION_REFUNDED,      SK_NOTIFICATION_REFUNDED,
        SK_NOTIFICATION_REFUND_FAILED,  SK_NOTIFICATION_REFUND_FAILED, SK_NOTIFICATION_FAILED,
        SK_NOTIFICATION_DISPUTE_OPENED, SK_NOTIFICATION_DISPUTE_WON,   SK_NOTIFICATION_DISPUTE_LOST,
    };
    step_t step = {.type = types[get_random_below(SK_COUNT(types))]};
    size_t id_index = get_random_below(SK_COUNT(ids));

    /* A refund with an id has one amount, whichever notification reports it. */
    step.refund_id = ids[id_index];
    step.amount = step.refund_id[0] != '\0' ? (int64_t) id_index * 100
                                            : amounts[get_random_below(SK_COUNT(amounts))];
    step.occurred_at_ms = (int64_t) get_random_below(4);
    if (step.type == SK_NOTIFICATION_REFUND_FAILED) {
        step.occurred_at_ms = 2 + step.occurred_at_ms % 2;
    } else if (step.refund_id[0] != '\0') {
        /* No part is retried after a failure. */
        step.occurred_at_ms %= 3;
    }
    return step;
}

TEST(every_order_of_arrival_of_a_random_history_gives_one_state)
{
    for (int i = 0; i < RANDOM_HISTORY_COUNT; i++) {
        step_t steps[5] = {SUCCESS};
        sk_order_state_e order_state = i % 3 == 0 ? SK_ORDER_CANCELLED : SK_ORDER_UNPAID;
        for (size_t index = 1; index < SK_COUNT(steps); index++) {
            steps[index] = generate_step();
        }
        sk_payment_t expected = run_history(steps, SK_COUNT(steps), order_state);
        check_permutations(steps, 0, SK_COUNT(steps), order_state, &expected);
    }
}

TEST(a_failed_part_and_its_retry_are_not_a_full_refund)
{
    const step_t timed[] = {SUCCESS, PART("a", 250, 1), FAILURE("a", 250, 2), PART("b", 250, 3)};
    const step_t untimed[] = {SUCCESS, PART("a", 250, 0), FAILURE("a", 250, 0), PART("b", 250, 0)};
    const step_t delayed[] = {timed[0], timed[1], timed[3], timed[2]};

    assert_int_equal(run_history(timed, 4, SK_ORDER_UNPAID).status, SK_PAYMENT_ACCEPTED);
    assert_int_equal(run_history(untimed, 4, SK_ORDER_UNPAID).status, SK_PAYMENT_ACCEPTED);
    assert_int_equal(run_history(delayed, 4, SK_ORDER_UNPAID).status, SK_PAYMENT_REFUND_DUE);
}

static sk_payment_reason_e
evaluate_success(sk_order_state_e order_state, int64_t subtotal, const char *currency)
{
    fixture_t fixture = create_fixture(order_state);
    sk_notification_t notification = create_notification((step_t) SUCCESS);

    notification.subtotal = subtotal;
    strcpy(notification.currency, currency);
    deliver_notification(&fixture, &notification);
    return fixture.state.payment.reason;
}

TEST(only_the_right_subtotal_for_an_unpaid_order_pays_it)
{
    const sk_payment_reason_e by_state[] = {
        [SK_ORDER_UNPAID] = SK_REASON_IN_TIME,  [SK_ORDER_PAID] = SK_REASON_SECOND,
        [SK_ORDER_REFUNDED] = SK_REASON_SECOND, [SK_ORDER_EXPIRED] = SK_REASON_LATE,
        [SK_ORDER_CANCELLED] = SK_REASON_LATE,  [SK_ORDER_REJECTED] = SK_REASON_LATE,
        [SK_ORDER_WAITING] = SK_REASON_EARLY,   [SK_ORDER_LOST] = SK_REASON_LATE,
    };
    const int64_t wrong_subtotals[] = {SUBTOTAL - 1, CHARGED, SK_AMOUNT_UNKNOWN};

    for (sk_order_state_e state = SK_ORDER_UNPAID; state < SK_COUNT(by_state); state++) {
        assert_int_equal(evaluate_success(state, SUBTOTAL, "usd"), by_state[state]);
    }
    assert_int_equal(evaluate_success(SK_ORDER_UNPAID, SUBTOTAL, "EUR"), SK_REASON_WRONG_CURRENCY);
    for (size_t i = 0; i < SK_COUNT(wrong_subtotals); i++) {
        assert_int_equal(evaluate_success(SK_ORDER_UNPAID, wrong_subtotals[i], "USD"),
                         SK_REASON_WRONG_AMOUNT);
    }
}

TEST(a_late_payment_is_pending_until_its_reservation_has_a_result)
{
    const sk_payment_status_e by_result[] = {[SK_LATE_UNITS_REFUSED] = SK_PAYMENT_REFUND_DUE,
                                             [SK_LATE_UNITS_PENDING] = SK_PAYMENT_PENDING,
                                             [SK_LATE_UNITS_RESERVED] = SK_PAYMENT_ACCEPTED};

    for (sk_late_units_e result = 0; result < SK_COUNT(by_result); result++) {
        fixture_t fixture = create_fixture(SK_ORDER_EXPIRED);
        fixture.late_units = SK_LATE_UNITS_PENDING;
        deliver_step(&fixture, (step_t) SUCCESS);
        assert_int_equal(fixture.state.payment.status, SK_PAYMENT_PENDING);

        fixture.late_units = result;
        resolve_fixture(&fixture);
        assert_int_equal(fixture.state.payment.status, by_result[result]);

        fixture.late_units = SK_LATE_UNITS_RESERVED;
        resolve_fixture(&fixture);
        assert_int_equal(fixture.order.state == SK_ORDER_PAID, result != SK_LATE_UNITS_REFUSED);
    }
}

TEST(a_foreign_or_orderless_success_is_unmatched_until_a_later_one_may_pay)
{
    for (int is_foreign = 0; is_foreign <= 1; is_foreign++) {
        fixture_t fixture = create_fixture(SK_ORDER_UNPAID);
        sk_notification_t notification = create_notification((step_t) SUCCESS);
        notification.is_foreign = is_foreign;
        notification.has_order = is_foreign;
        assert_true(sk_payment_record(&fixture.state, &notification));
        sk_payment_context_t context = {is_foreign ? &fixture.order : nullptr, .currency = "USD"};
        assert_int_equal(sk_payment_resolve(&fixture.state, &context), SK_EFFECT_NONE);
        assert_int_equal(fixture.state.payment.status, SK_PAYMENT_UNMATCHED);
        assert_false(sk_payment_record(&fixture.state, &notification));

        deliver_step(&fixture, (step_t) SUCCESS);
        assert_int_equal(fixture.order.state, SK_ORDER_PAID);
    }
}

TEST(a_derived_id_fits_and_stays_valid_utf_8)
{
    sk_payment_t payment = create_sample_payment();

    sk_payment_derive_id(&payment, &payment.order);
    assert_string_equal(payment.id, "pi_1#" SAMPLE_ID);

    strcpy(payment.id, "x");
    while (strlen(payment.id) < SK_PAYMENT_ID_MAX) {
        strcat(payment.id, "é");
    }
    sk_payment_derive_id(&payment, &payment.order);
    assert_string_equal(&payment.id[219], "é#" SAMPLE_ID);
}

TEST(status_reason_and_dispute_round_trip_by_name)
{
    sk_payment_t parsed;

    for (sk_payment_reason_e reason = 0; reason <= SK_REASON_DISPUTE_ONLY; reason++) {
        sk_payment_status_e status = reason % (SK_PAYMENT_DISMISSED + 1);
        sk_dispute_e dispute = reason % (SK_DISPUTE_LOST + 1);
        assert_true(sk_payment_parse_names(sk_text_from_string(sk_payment_status_get_name(status)),
                                           sk_text_from_string(sk_payment_reason_get_name(reason)),
                                           sk_text_from_string(sk_dispute_get_name(dispute)),
                                           &parsed));
        assert_true(parsed.status == status && parsed.reason == reason &&
                    parsed.dispute == dispute);
    }
    assert_false(
        sk_payment_parse_names(BYTES("accepted"), BYTES("accepted"), BYTES("none"), &parsed));
    assert_false(sk_payment_parse_names(BYTES("late"), BYTES("late"), BYTES("none"), &parsed));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_order_of_arrival_gives_the_expected_state),
        cmocka_unit_test(every_order_of_arrival_of_a_random_history_gives_one_state),
        cmocka_unit_test(a_failed_part_and_its_retry_are_not_a_full_refund),
        cmocka_unit_test(only_the_right_subtotal_for_an_unpaid_order_pays_it),
        cmocka_unit_test(a_late_payment_is_pending_until_its_reservation_has_a_result),
        cmocka_unit_test(a_foreign_or_orderless_success_is_unmatched_until_a_later_one_may_pay),
        cmocka_unit_test(a_derived_id_fits_and_stays_valid_utf_8),
        cmocka_unit_test(status_reason_and_dispute_round_trip_by_name),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
