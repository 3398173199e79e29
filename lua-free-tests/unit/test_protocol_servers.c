/* URLs, hash slots, redirects, INFO validation and backoff. */
#include "core/base/backoff.h"
#include "core/protocol/keys.h"
#include "core/protocol/redis_text.h"
#include "lua-free-tests/unit/check.h"

static sk_url_t url;

TEST(every_part_of_a_url_is_read)
{
    assert_null(sk_url_parse(BYTES("rediss+sentinel://me:p:a@s%2F%c3%A9@a.example,[::1]:7/main"
                                   "?ca_file=/c%20a&sentinel_password_file=/s"),
                             &url));
    assert_true(url.kind == SK_URL_SENTINEL && url.tls && url.host_count == 2);
    assert_true(url.hosts[0].port == 26379 && url.hosts[1].port == 7);
    assert_string_equal(url.hosts[0].name, "a.example");
    assert_string_equal(url.hosts[1].name, "::1");
    assert_string_equal(url.user, "me");
    assert_string_equal(url.password, "p:a@s/é");
    assert_string_equal(url.path, "main");
    assert_string_equal(url.ca_file, "/c a");
    assert_string_equal(url.sentinel_password_file, "/s");
}

TEST(each_scheme_has_its_port)
{
    const char *const urls[] = {"redis://h", "redis+cluster://h/0", "amqp://h/", "amqps://h/%2F"};
    const uint16_t ports[] = {6379, 6379, 5672, 5671};

    for (size_t i = 0; i < SK_COUNT(urls); i++) {
        assert_null(sk_url_parse(sk_text_from_string(urls[i]), &url));
        assert_int_equal(url.hosts[0].port, ports[i]);
    }
}

TEST(a_wrong_url_is_explained)
{
    const char *const cases[][2] = {
        {"", "starts with"},
        {"http://h", "starts with"},
        {"redis://", "host is missing"},
        {"amqp://a,", "host is missing"},
        {"redis://a b", "host is missing"},
        {"redis://h:0", "port"},
        {"redis://h:65536", "port"},
        {"redis://::1", "brackets"},
        {"redis://[::1]6379", "IPv6"},
        {"redis://a,b", "several"},
        {"amqp://a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q", "16 hosts"},
        {"redis://h/x", "database number"},
        {"redis+cluster://h/1", "only database 0"},
        {"redis+sentinel://h", "primary's name"},
        {"amqp://user:12/34@h", "%2F"},
        {"redis://:100%@h", "%25"},
        {"redis://:a%00@h", "%00"},
        {"redis://h?password=x", "unknown option"},
        {"redis://h?password_file=", "once"},
        {"redis://:x@h?password_file=/p", "not both"},
        {"redis://h?ca_file=/c", "needs TLS"},
        {"redis://h?sentinel_password_file=/s", "needs a redis+sentinel"},
    };

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_error(sk_url_parse(sk_text_from_string(cases[i][0]), &url), cases[i][1],
                     cases[i][0]);
    }
}

TEST(any_password_survives_encoding_and_never_survives_redaction)
{
    char password[SK_URL_FIELD_SIZE + 1] = "";

    for (size_t len = 1; len < sizeof(password); len++) {
        sk_buf_t text = {};
        sk_buf_t redacted = {};
        bool fits = len < SK_URL_FIELD_SIZE;
        password[len - 1] = (char) (1 + get_random_below(255));
        sk_buf_add_string(&text, "amqp://me:");
        sk_text_add_percent_encoded(&text, sk_text_from_string(password));
        sk_buf_add_string(&text, "@h/v");

        assert_error(sk_url_parse(sk_buf_get_text(&text), &url), fits ? nullptr : "255",
                     "a password");
        assert_true(!fits || strcmp(url.password, password) == 0);
        sk_url_add_redacted(&redacted, sk_buf_get_text(&text));
        assert_buffer_equal(&redacted,
                            sk_text_from_string(fits ? "amqp://me:***@h/v" : "amqp://***"));
        sk_buf_free(&text);
    }
}

TEST(a_password_in_an_invalid_url_is_redacted)
{
    const char *const cases[][2] = {
        {"redis://h:1/2", "redis://h:1/2"},
        {"redis://secret@h", "redis://***@h"},
        {"redis://:sec/ret@h", "redis://***"},
        {"redis://me:secret", "redis://***"},
        {"redis://h?password=secret", "redis://h?password=***"},
        {"redis://h:99999", "redis://h:99999"},
        {"redis://me:123456", "redis://***"},
        {"me:secret@h", "***"},
        {"secret@redis://h", "***"},
    };
    sk_buf_t redacted = {};

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        sk_url_add_redacted(&redacted, sk_text_from_string(cases[i][0]));
        assert_buffer_equal(&redacted, sk_text_from_string(cases[i][1]));
    }
}

TEST(a_slot_is_the_crc_of_the_key_or_of_its_tag)
{
    const uint16_t xmodem_check_value = 0x31c3;

    assert_int_equal(sk_redis_compute_slot(BYTES("123456789")), xmodem_check_value);
    assert_int_equal(sk_redis_compute_slot(BYTES("a{123456789}{b}")), xmodem_check_value);
    assert_int_not_equal(sk_redis_compute_slot(BYTES("{123456789")), xmodem_check_value);
    assert_int_not_equal(sk_redis_compute_slot(BYTES("{}{123456789}")), xmodem_check_value);
}

TEST(all_keys_of_a_sale_share_a_slot)
{
    sk_order_t order = create_sample_order();
    sk_name_t names[SK_KEY_KIND_COUNT + 3] = {[SK_KEY_KIND_COUNT] = sk_format_record_key(7),
                                              sk_format_gate_key(7),
                                              sk_format_snapshot_key(INT32_MAX, &order.id)};

    for (size_t i = 0; i < SK_COUNT(names); i++) {
        names[i] = i < SK_KEY_KIND_COUNT ? sk_format_epoch_key((sk_key_e) i, 7, i) : names[i];
        assert_int_equal(sk_redis_compute_slot(sk_name_get_text(&names[i])),
                         sk_redis_compute_slot(BYTES("7")));
    }
    assert_int_equal(sk_redis_compute_slot(BYTES(SK_KEY_CATALOG)),
                     sk_redis_compute_slot(BYTES(SK_KEY_REPORT)));
}

TEST(only_a_whole_moved_error_is_followed)
{
    const char *const refused[] = {"ASK 1 h:1",   "MOVED 16384 h:1", "MOVED 1 h",
                                   "MOVED 1 h:0", "MOVED 1 ?:1",     "MOVED "};
    const sk_host_t sender = {"sender", 1};
    sk_host_t owner;
    uint16_t slot;

    for (size_t i = 0; i < SK_COUNT(refused); i++) {
        assert_false(sk_redis_parse_moved(sk_text_from_string(refused[i]), &sender, &slot, &owner));
    }
    assert_true(sk_redis_parse_moved(BYTES("MOVED 16383 fe80::1:7000"), &sender, &slot, &owner));
    assert_true(slot == 16383 && owner.port == 7000 && strcmp(owner.name, "fe80::1") == 0);
    assert_true(sk_redis_parse_moved(BYTES("MOVED 0 :7001"), &sender, &slot, &owner));
    assert_true(owner.port == 7001 && strcmp(owner.name, "sender") == 0);
}

/* Validates the sample INFO with `line` prepended, which overrides the field of that name. */
static const char *
validate_info_with(const char *line, uint64_t *instance)
{
    static char error_buffer[SK_PARSE_ERROR_SIZE];
    sk_buf_t info = {};

    sk_buf_printf(&info, "%s\r\n%s", line, sample_info);
    const char *error = sk_redis_validate_info(sk_buf_get_text(&info), instance, error_buffer);
    sk_buf_free(&info);
    return error;
}

TEST(only_a_recent_primary_without_eviction_is_accepted)
{
    const char *const cases[][2] = {
        {"redis_version:10.0.1", nullptr},
        {"redis_version:6.2.14", "redis_version is \"6.2.14\""},
        {"redis_mode:sentinel", "redis+sentinel://"},
        {"role:slave", "replica"},
        {"loading:1", "loading"},
        {"maxmemory_policy:volatile-ttl", "maxmemory_policy is \"volatile-ttl\""},
        {"run_id:", "proxy"},
    };
    uint64_t instance;

    for (size_t i = 0; i < SK_COUNT(cases); i++) {
        assert_error(validate_info_with(cases[i][0], &instance), cases[i][1], cases[i][0]);
    }
}

TEST(the_instance_changes_just_when_data_may_have_been_lost)
{
    const char *const lines[] = {"run_id:1", "master_replid:1", "evicted_keys:1",
                                 "master_replid2:1", "uptime_in_seconds:1"};
    uint64_t before;
    uint64_t after;

    assert_null(validate_info_with("", &before));
    for (size_t i = 0; i < SK_COUNT(lines); i++) {
        assert_null(validate_info_with(lines[i], &after));
        assert_int_equal(after != before, i < 3);
    }
}

TEST(backoff_doubles_up_to_a_cap_with_jitter)
{
    sk_backoff_t backoff = {};
    int64_t shortest_ms = SK_BACKOFF_MAX_MS;

    for (int failures = 0; failures < 500; failures++) {
        int64_t step_ms = failures < 5 ? SK_BACKOFF_FIRST_MS << failures : SK_BACKOFF_MAX_MS;
        sk_backoff_extend(&backoff, 0, get_random_bits());
        assert_in_range(backoff.until_ms, step_ms / 2, step_ms);
        shortest_ms =
            failures >= 5 && backoff.until_ms < shortest_ms ? backoff.until_ms : shortest_ms;
    }
    assert_true(shortest_ms < SK_BACKOFF_MAX_MS * 0.6);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_part_of_a_url_is_read),
        cmocka_unit_test(each_scheme_has_its_port),
        cmocka_unit_test(a_wrong_url_is_explained),
        cmocka_unit_test(any_password_survives_encoding_and_never_survives_redaction),
        cmocka_unit_test(a_password_in_an_invalid_url_is_redacted),
        cmocka_unit_test(a_slot_is_the_crc_of_the_key_or_of_its_tag),
        cmocka_unit_test(all_keys_of_a_sale_share_a_slot),
        cmocka_unit_test(only_a_whole_moved_error_is_followed),
        cmocka_unit_test(only_a_recent_primary_without_eviction_is_accepted),
        cmocka_unit_test(the_instance_changes_just_when_data_may_have_been_lost),
        cmocka_unit_test(backoff_doubles_up_to_a_cap_with_jitter),
    };

    return cmocka_run_group_tests_name("protocol_servers", tests, nullptr, nullptr);
}
