/*
 * Fuzzes payment notifications. An input is tried as three lines of headers and a body, and is also
 * signed as a body, so that the code behind the signature check is reached. One thread.
 */
#include "lua-free-tests/fuzz/fuzz.h"

#include "lua-free-tests/unit/signed_request.h"

static const char *const providers[] = {"standard", "stripe"};

void
fuzz_set_up(void)
{
    for (size_t i = 0; i < SK_COUNT(providers); i++) {
        sk_buf_t header = {};
        sk_buf_t seed = {};

        signed_request_t request =
            create_signed_request(providers[i], SAMPLE_NOW_S, sk_text_from_string("{}"), &header);
        for (size_t k = 0; k < SIGNED_HEADERS_MAX; k++) {
            sk_buf_add(&seed, request.headers[k].data, request.headers[k].len);
            sk_buf_add_string(&seed, "\n");
        }
        sk_buf_add_string(&seed, "{}");
        fuzz_add_seed_buffer(&seed);
        sk_buf_free(&header);
    }
    fuzz_add_seed(
        sk_text_from_string("{\"type\":\"payment.succeeded\",\"data\":{\"order\":\"" SAMPLE_ID "\","
                            "\"payment\":\"p1\",\"amount\":400,\"currency\":\"usd\"}}"));
    fuzz_add_seed(sk_text_from_string(
        "{\"type\":\"payment.refunded\",\"data\":{\"payment\":12,\"amount\":null}}"));
    fuzz_add_seed(sk_text_from_string(
        "{\"type\":\"checkout.session.completed\",\"data\":{\"object\":{\"id\":\"c\","
        "\"client_reference_id\":\"" SAMPLE_ID "\",\"payment_intent\":\"pi\","
        "\"payment_status\":\"paid\",\"amount_total\":400,\"currency\":\"usd\"}}}"));
    fuzz_add_seed(sk_text_from_string(
        "{\"type\":\"charge.refunded\",\"data\":{\"object\":{\"id\":\"\\ud800\\u0000\","
        "\"amount_refunded\":1}}}"));
    fuzz_add_seed(sk_text_from_string(
        "{\"type\":\"payment_intent.succeeded\",\"account\":\"acct_1\",\"livemode\":true,"
        "\"created\":1,\"data\":{\"object\":{\"id\":\"pi\",\"amount_received\":5,\"currency\":"
        "\"mga\",\"metadata\":{\"seckill_subtotal\":\"4\",\"seckill_order\":\"" SAMPLE_ID
        "\"}}}}"));
    fuzz_add_seed(sk_text_from_string(
        "{\"type\":\"payment.refund_failed\",\"timestamp\":\"2027-01-02T03:04:05Z\","
        "\"data\":{\"payment\":\"p\",\"refund\":\"r\",\"amount\":1}}"));
}

void
fuzz_run_input(sk_text_t input)
{
    signed_request_t unsigned_request = {.body = input};
    sk_buf_t header = {};
    sk_notification_t notification;

    for (size_t i = 0; i < SIGNED_HEADERS_MAX; i++) {
        unsigned_request.headers[i] = sk_text_split(&unsigned_request.body, '\n');
    }
    for (size_t i = 0; i < SK_COUNT(providers); i++) {
        assert(read_signed_request(providers[i], &unsigned_request, &notification) ==
                   SK_UNAUTHORIZED ||
               sk_text_equals_string(unsigned_request.body, "{}"));

        signed_request_t request =
            create_signed_request(providers[i], SAMPLE_NOW_S, input, &header);
        sk_outcome_e outcome = read_signed_request(providers[i], &request, &notification);
        assert(outcome != SK_UNAUTHORIZED);
        if (outcome == SK_ACCEPTED && input.len <= SK_NOTIFICATION_BODY_MAX) {
            fuzz_expect_readable_notification(&notification);
        }
    }
    sk_buf_free(&header);
}
