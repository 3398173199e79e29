/* Payment notifications: each provider's signature, and what its bodies mean. One thread. */
#include "lua-free-tests/unit/check.h"

#include "lua-free-tests/unit/signed_request.h"

#define STANDARD(type, data) "{\"type\":\"payment." type "\",\"data\":{" data "}}"
#define STRIPE(type, object) "{\"type\":\"" type "\",\"data\":{\"object\":{" object "}}}"

static const char *const providers[] = {"standard", "stripe"};
static sk_notification_t notification;

static sk_outcome_e
read_request(const char *provider, const signed_request_t *request)
{
    return read_signed_request(provider, request, &notification);
}

static sk_outcome_e
deliver_body_at(const char *provider, const char *timestamp, const char *body)
{
    sk_buf_t header = {};
    signed_request_t request =
        create_signed_request(provider, timestamp, sk_text_from_string(body), &header);
    sk_outcome_e outcome = read_request(provider, &request);

    sk_buf_free(&header);
    return outcome;
}

static sk_outcome_e
deliver_body(const char *provider, const char *body)
{
    return deliver_body_at(provider, SAMPLE_NOW_S, body);
}

TEST(the_signed_time_must_be_within_the_tolerance_either_way)
{
    const char *const times[] = {"1699999700", "1700000300", "1699999699",          "1700000301",
                                 "",           "-1",         "99999999999999999999"};

    for (size_t i = 0; i < SK_COUNT(providers); i++) {
        for (size_t k = 0; k < SK_COUNT(times); k++) {
            assert_int_equal(deliver_body_at(providers[i], times[k], STANDARD("other", "")),
                             k < 2 ? SK_IGNORED : SK_UNAUTHORIZED);
        }
    }
}

TEST(the_signature_covers_the_body_and_every_header_and_may_be_one_of_many)
{
    const char *const others[] = {"v1a,AAAA v1,AAAA v1,! ", "v0=00,v1=zz,"};

    for (size_t i = 0; i < SK_COUNT(providers); i++) {
        sk_buf_t header = {};
        sk_buf_t list = {};
        signed_request_t good = create_signed_request(providers[i], SAMPLE_NOW_S,
                                                      BYTES(STANDARD("other", "")), &header);
        size_t last = i == 0 ? 2 : 0;
        signed_request_t changed = good;

        changed.body = BYTES(STANDARD("other", "") " ");
        assert_int_equal(read_request(providers[i], &changed), SK_UNAUTHORIZED);
        for (size_t k = 0; k <= last; k++) {
            changed = good;
            changed.headers[k].len -= 2;
            assert_int_equal(read_request(providers[i], &changed), SK_UNAUTHORIZED);
            changed.headers[k] = (sk_text_t){};
            assert_int_equal(read_request(providers[i], &changed), SK_UNAUTHORIZED);
        }
        sk_buf_printf(&list, "%s%.*s", others[i], (int) header.len, header.data);
        good.headers[last] = sk_buf_get_text(&list);
        assert_int_equal(read_request(providers[i], &good), SK_IGNORED);
        sk_buf_free(&list);
        sk_buf_free(&header);
    }
}

TEST(an_unknown_provider_or_a_secret_of_the_wrong_form_is_refused)
{
    const char *const secrets[] = {"whsec_c2hvcnQ=", SAMPLE_SECRET_DECODED};

    assert_null(sk_provider_find(BYTES("Stripe")));
    for (size_t i = 0; i < SK_COUNT(providers); i++) {
        const sk_provider_t *provider = sk_provider_find(sk_text_from_string(providers[i]));
        void *provider_state = test_calloc(1, provider->state_size);

        assert_non_null(provider->configure(
            provider_state, 0, (sk_provider_value_t){.text = sk_text_from_string(secrets[i])}));
        test_free(provider_state);
    }
}

TEST(a_standard_notification_is_read)
{
    sk_order_t order = create_sample_order();

    assert_int_equal(
        deliver_body("standard", STANDARD("succeeded", "\"order\":\"" SAMPLE_ID "\",\"payment\":42,"
                                                       "\"amount\":400,\"currency\":\"usd\"")),
        SK_ACCEPTED);
    assert_true(notification.type == SK_NOTIFICATION_SUCCEEDED && notification.amount == 400);
    assert_true(notification.has_order && sk_id_equals(&notification.order, &order.id));
    assert_string_equal(notification.provider, "standard");
    assert_string_equal(notification.payment, "42");
    assert_string_equal(notification.currency, "USD");
    assert_int_equal(deliver_body("standard", "{\"data\":{}}"), SK_BAD_REQUEST);
}

TEST(money_is_recorded_however_little_of_its_notification_can_be_read)
{
    const char *const bodies[] = {
        STANDARD("succeeded", ""),
        STANDARD("succeeded", "\"order\":\"x\",\"payment\":\"a\\u0000\",\"amount\":-1"),
        STANDARD("succeeded", "\"payment\":\"\xff\",\"amount\":1e400,\"currency\":\"dollars\""),
        STANDARD("succeeded", "\"payment\":[],\"amount\":99999999999999999999"),
    };
    char previous[sizeof(notification.payment)] = "";

    for (size_t i = 0; i < SK_COUNT(bodies); i++) {
        assert_int_equal(deliver_body("standard", bodies[i]), SK_ACCEPTED);
        assert_true(!notification.has_order && notification.amount == SK_AMOUNT_UNKNOWN);
        assert_string_equal(notification.currency, "");

        /* Its name comes from its body: unlike any other's, and the same when it is repeated. */
        assert_string_not_equal(notification.payment, previous);
        strcpy(previous, notification.payment);
        deliver_body("standard", bodies[i]);
        assert_string_equal(notification.payment, previous);
    }
}

TEST(a_garbled_refund_does_not_pass_for_a_full_one)
{
    assert_int_equal(
        deliver_body("standard", STANDARD("refunded", "\"payment\":\"p\",\"amount\":1.5")),
        SK_BAD_REQUEST);
    assert_int_equal(deliver_body("standard", STANDARD("refunded", "")), SK_BAD_REQUEST);
    assert_int_equal(deliver_body("standard", STANDARD("refunded", "\"payment\":\"p\"")),
                     SK_ACCEPTED);
    assert_true(notification.type == SK_NOTIFICATION_REFUNDED &&
                notification.amount == SK_AMOUNT_UNKNOWN);
}

TEST(a_standard_notification_may_have_a_subtotal_a_refund_id_and_a_time)
{
    deliver_body("standard", STANDARD("succeeded", "\"amount\":480,\"subtotal\":400"));
    assert_true(notification.amount == 480 && sk_notification_get_subtotal(&notification) == 400);
    deliver_body("standard", STANDARD("succeeded", "\"amount\":400,\"subtotal\":\"x\""));
    assert_true(sk_notification_get_subtotal(&notification) == SK_AMOUNT_UNKNOWN);
    deliver_body("standard", "{\"type\":\"payment.refund_failed\",\"data\":{\"payment\":\"p\","
                             "\"refund\":7},\"timestamp\":\"1970-01-01T00:00:02Z\"}");
    assert_true(notification.type == SK_NOTIFICATION_REFUND_FAILED &&
                notification.occurred_at_ms == 2000);
    assert_string_equal(notification.refund_id, "7");
    assert_int_equal(
        deliver_body("standard", STANDARD("refunded", "\"payment\":\"p\",\"refund\":[]")),
        SK_BAD_REQUEST);
    assert_int_equal(deliver_body("standard", STANDARD("dispute_lost", "")), SK_BAD_REQUEST);
}

#define SESSION                                                                                    \
    "\"id\":\"cs\",\"payment_intent\":\"pi\",\"amount_total\":400,"                                \
    "\"client_reference_id\":\"" SAMPLE_ID "\",\"metadata\":{\"amount_total\":1}"

TEST(a_stripe_checkout_counts_only_once_it_is_paid_and_shares_its_name_with_its_refund)
{
    const struct {
        const char *body;
        sk_notification_type_e type;
        int64_t amount;
    } cases[] = {
        {STRIPE("checkout.session.completed", SESSION ",\"payment_status\":\"paid\""),
         SK_NOTIFICATION_SUCCEEDED, 400},
        {STRIPE("checkout.session.async_payment_succeeded", SESSION), SK_NOTIFICATION_SUCCEEDED,
         400},
        {STRIPE("checkout.session.async_payment_failed", SESSION), SK_NOTIFICATION_FAILED, 400},
        {STRIPE("charge.refunded",
                "\"id\":\"ch\",\"payment_intent\":\"pi\",\"amount_refunded\":50"),
         SK_NOTIFICATION_REFUNDED, 50},
    };

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_int_equal(deliver_body("stripe", cases[i].body), SK_ACCEPTED);
        assert_true(notification.type == cases[i].type && notification.amount == cases[i].amount);
        assert_int_equal(notification.has_order, cases[i].type != SK_NOTIFICATION_REFUNDED);
        assert_string_equal(notification.payment, "pi");
    }
    assert_int_equal(deliver_body("stripe", STRIPE("checkout.session.completed",
                                                   SESSION ",\"payment_status\":\"unpaid\"")),
                     SK_IGNORED);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_signed_time_must_be_within_the_tolerance_either_way),
        cmocka_unit_test(the_signature_covers_the_body_and_every_header_and_may_be_one_of_many),
        cmocka_unit_test(an_unknown_provider_or_a_secret_of_the_wrong_form_is_refused),
        cmocka_unit_test(a_standard_notification_is_read),
        cmocka_unit_test(money_is_recorded_however_little_of_its_notification_can_be_read),
        cmocka_unit_test(a_standard_notification_may_have_a_subtotal_a_refund_id_and_a_time),
        cmocka_unit_test(a_garbled_refund_does_not_pass_for_a_full_one),
        cmocka_unit_test(
            a_stripe_checkout_counts_only_once_it_is_paid_and_shares_its_name_with_its_refund),
    };

    return cmocka_run_group_tests_name("providers", tests, nullptr, nullptr);
}
