/* The address rule and the retry delays of webhooks. No test opens a socket. */
#include <arpa/inet.h>

#include "core/protocol/webhook.h"
#include "lua-free-tests/unit/check.h"

static bool
is_allowed(const char *text)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};

    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1) {
        return sk_webhook_is_address_allowed((const struct sockaddr *) &ipv4);
    }
    assert_int_equal(inet_pton(AF_INET6, text, &ipv6.sin6_addr), 1);
    return sk_webhook_is_address_allowed((const struct sockaddr *) &ipv6);
}

TEST(link_local_addresses_are_refused_in_every_form)
{
    static const char *const addresses[] = {
        "169.254.0.0",        "169.254.255.255", "fe80::1",          "febf:ffff::1",
        "::ffff:169.254.1.2", "::169.254.1.2",   "64:ff9b::a9fe:102"};

    for (size_t i = 0; i < SK_COUNT(addresses); i++) {
        assert_false(is_allowed(addresses[i]));
    }
    assert_false(sk_webhook_is_address_allowed(&(struct sockaddr){.sa_family = AF_UNIX}));
}

TEST(other_addresses_are_allowed)
{
    static const char *const addresses[] = {
        "169.253.255.255", "169.255.0.0", "254.169.0.1",     "127.0.0.1",         "10.0.0.1", "::1",
        "fe7f::1",         "fec0::1",     "::ffff:10.0.0.1", "2001:db8::a9fe:102"};

    for (size_t i = 0; i < SK_COUNT(addresses); i++) {
        assert_true(is_allowed(addresses[i]));
    }
}

TEST(the_retry_delay_doubles_up_to_an_hour)
{
    assert_int_equal(sk_webhook_get_retry_delay_ms(1, 0, 0), 1000);
    assert_int_equal(sk_webhook_get_retry_delay_ms(1, 0, 199), 801);
    assert_int_equal(sk_webhook_get_retry_delay_ms(1, 0, 200), 1000);
    assert_int_equal(sk_webhook_get_retry_delay_ms(12, 0, 0), 2'048'000);
    assert_int_equal(sk_webhook_get_retry_delay_ms(13, 0, 0), 3'600'000);
    assert_int_equal(sk_webhook_get_retry_delay_ms(INT32_MAX, 0, 0), 3'600'000);
}

TEST(retry_after_only_extends_the_delay)
{
    assert_int_equal(sk_webhook_get_retry_delay_ms(1, 30, 7), 30'000);
    assert_int_equal(sk_webhook_get_retry_delay_ms(4, 2, 0), 8000);
    assert_int_equal(sk_webhook_get_retry_delay_ms(1, INT64_MIN, 0), 1000);
    assert_int_equal(sk_webhook_get_retry_delay_ms(1, INT64_MAX, 0), 3'600'000);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(link_local_addresses_are_refused_in_every_form),
        cmocka_unit_test(other_addresses_are_allowed),
        cmocka_unit_test(the_retry_delay_doubles_up_to_an_hour),
        cmocka_unit_test(retry_after_only_extends_the_delay),
    };

    return cmocka_run_group_tests_name("protocol_webhook", tests, nullptr, nullptr);
}
