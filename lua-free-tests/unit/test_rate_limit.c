/* Token buckets, against a count of tokens that is kept exactly. Tests own their tables. */
#include <pthread.h>

#include "core/rate_limit/token_bucket.h"
#include "lua-free-tests/unit/check.h"

constexpr int64_t START_NS = 1000 * SK_SECOND_NS;
constexpr int THREADS = 4;

static sk_rate_t
create_rate(uint64_t count, uint64_t burst)
{
    sk_rate_t rate;

    assert_true(sk_rate_init(count, 1, burst, &rate));
    return rate;
}

/* The reference holds tokens, scaled by the period so that no fraction is rounded away. */
TEST(a_bucket_admits_just_what_an_exact_count_of_tokens_would)
{
    const int64_t counts[] = {1, 2, 5, 40, 1000, 250000};

    for (size_t round = 0; round < 300; round++) {
        int64_t count = counts[get_random_below(SK_COUNT(counts))];
        int64_t period_ns = (get_random_below(2) ? 1 : 60) * SK_SECOND_NS;
        int64_t burst = 1 + (int64_t) get_random_below(30);
        int64_t level = burst * period_ns;
        int64_t now_ns = START_NS + 60 * 30 * SK_SECOND_NS;
        sk_bucket_t bucket = {};
        sk_rate_t rate;
        assert_true(sk_rate_init(count, period_ns / SK_SECOND_NS, burst, &rate));

        for (size_t step = 0; step < 1000; step++) {
            int64_t gap_ns = (int64_t) get_random_below(period_ns / count * (step % 97 ? 1 : 40));
            now_ns += gap_ns;
            level += gap_ns * count;
            level = level < burst * period_ns ? level : burst * period_ns;
            int64_t wait_ns = level >= period_ns ? 0 : (period_ns - level + count - 1) / count;
            assert_int_equal(sk_bucket_peek(&bucket, rate, now_ns), wait_ns);
            assert_int_equal(sk_bucket_consume(&bucket, rate, now_ns), wait_ns);
            if (wait_ns == 0 && get_random_below(10) == 0) {
                sk_bucket_refund(&bucket, rate);
            } else if (wait_ns == 0) {
                level -= period_ns;
            }
        }
    }
}

TEST(a_rate_that_does_not_divide_a_second_is_never_exceeded)
{
    sk_rate_t rate = create_rate(7, 3);
    sk_bucket_t bucket = {};
    int64_t admitted = 0;

    for (int64_t ms = 0; ms <= 100000; ms++) {
        while (sk_bucket_consume(&bucket, rate, START_NS + ms * 1000000) == 0) {
            admitted++;
        }
    }
    assert_in_range(admitted, 3 + 699, 3 + 700);
}

TEST(a_rate_of_zero_or_beyond_the_arithmetic_is_refused)
{
    sk_rate_t rate;

    assert_false(sk_rate_init(0, 1, 1, &rate));
    assert_false(sk_rate_init(1, 1, 0, &rate));
    assert_false(sk_rate_init(SK_RATE_MAX + 1, 1, 1, &rate));
    assert_false(sk_rate_init(1, 60, UINT64_MAX, &rate));
    assert_true(sk_rate_init(SK_RATE_MAX, 1, SK_RATE_MAX, &rate));
}

TEST(a_debt_from_a_slower_rate_is_cut_to_an_empty_bucket_at_the_new_one)
{
    sk_rate_t slow;
    sk_rate_t fast = create_rate(100, 5);
    sk_bucket_t bucket = {};

    assert_true(sk_rate_init(1, 60, 1, &slow));
    assert_int_equal(sk_bucket_consume(&bucket, slow, START_NS), 0);
    sk_bucket_cap_debt(&bucket, slow.burst_ns, START_NS);
    assert_int_equal(sk_bucket_peek(&bucket, slow, START_NS), 60 * SK_SECOND_NS);
    sk_bucket_cap_debt(&bucket, fast.burst_ns, START_NS);
    assert_int_equal(sk_bucket_peek(&bucket, fast, START_NS), fast.token_ns);
}

TEST(a_million_new_keys_are_admitted_without_evicting_a_throttled_key)
{
    static sk_bucket_t buckets[64 * SK_BUCKET_WAYS];
    const sk_bucket_table_t table = {
        .seed = get_random_bits(), .set_count = 64, .buckets = buckets};
    sk_rate_t rate = create_rate(1, 1);
    sk_bucket_t *throttled = sk_bucket_table_find(&table, BYTES("flooder"), START_NS);

    assert_int_equal(sk_bucket_consume(throttled, rate, START_NS), 0);
    assert_int_not_equal(sk_bucket_consume(throttled, rate, START_NS), 0);
    int64_t now_ns = START_NS;
    for (uint64_t key = 0; key < 1000000; key++, now_ns += 500) {
        sk_text_t text = {(const char *) &key, sizeof(key)};
        assert_int_equal(
            sk_bucket_consume(sk_bucket_table_find(&table, text, now_ns), rate, now_ns), 0);
    }
    throttled = sk_bucket_table_find(&table, BYTES("flooder"), now_ns);
    assert_int_equal(sk_bucket_consume(throttled, rate, now_ns), SK_SECOND_NS / 2);
}

static sk_bucket_t shared_bucket;
static _Atomic int64_t admitted_count;

static void *
consume_tokens(void *rate)
{
    for (size_t i = 0; i < 100000; i++) {
        admitted_count += sk_bucket_consume(&shared_bucket, *(sk_rate_t *) rate, START_NS) == 0;
    }
    return nullptr;
}

TEST(threads_together_get_exactly_one_burst)
{
    sk_rate_t rate = create_rate(1000, 300000);
    pthread_t threads[THREADS];

    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], nullptr, consume_tokens, &rate), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], nullptr);
    }
    assert_int_equal(admitted_count, 300000);
}

TEST(shares_and_leases_are_whole_tokens)
{
    sk_rate_t rate = create_rate(100, 40);

    assert_int_equal(sk_rate_get_node_share(rate, 4).token_ns, 4 * rate.token_ns);
    assert_int_equal(
        sk_rate_get_node_share(rate, 4).burst_ns / sk_rate_get_node_share(rate, 4).token_ns, 10);
    assert_int_equal(sk_rate_get_node_share(rate, 50).burst_ns,
                     sk_rate_get_node_share(rate, 50).token_ns);
    assert_int_equal(sk_rate_get_lease_ns(rate, 4), 5 * rate.token_ns);
    assert_int_equal(sk_rate_get_lease_ns(rate, 50), rate.token_ns);
}

TEST(a_lease_gives_what_was_granted_and_then_waits_out_the_shortfall)
{
    sk_rate_t rate = create_rate(10, 10);
    sk_bucket_t bucket = {};

    assert_int_equal(sk_lease_consume(&bucket, rate, START_NS), SK_LEASE_NEEDED);
    sk_lease_add(&bucket, 3 * rate.token_ns, 2 * rate.token_ns, START_NS);
    assert_int_equal(sk_lease_consume(&bucket, rate, START_NS), 0);
    sk_lease_refund(&bucket, rate);
    assert_int_equal(sk_lease_consume(&bucket, rate, START_NS), 0);
    assert_int_equal(sk_lease_consume(&bucket, rate, START_NS), 0);
    assert_int_equal(sk_lease_consume(&bucket, rate, START_NS), rate.token_ns);
    assert_int_equal(sk_lease_consume(&bucket, rate, START_NS + rate.token_ns), SK_LEASE_NEEDED);
}

TEST(unused_leased_tokens_expire)
{
    sk_rate_t rate = create_rate(10, 10);
    sk_bucket_t bucket = {};

    sk_lease_add(&bucket, 3 * rate.token_ns, 3 * rate.token_ns, START_NS);
    assert_int_equal(sk_lease_peek(&bucket, rate, START_NS), 0);
    assert_int_equal(sk_lease_consume(&bucket, rate, START_NS + 2 * SK_SECOND_NS), SK_LEASE_NEEDED);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_admits_just_what_an_exact_count_of_tokens_would),
        cmocka_unit_test(a_rate_that_does_not_divide_a_second_is_never_exceeded),
        cmocka_unit_test(a_rate_of_zero_or_beyond_the_arithmetic_is_refused),
        cmocka_unit_test(a_debt_from_a_slower_rate_is_cut_to_an_empty_bucket_at_the_new_one),
        cmocka_unit_test(a_million_new_keys_are_admitted_without_evicting_a_throttled_key),
        cmocka_unit_test(threads_together_get_exactly_one_burst),
        cmocka_unit_test(shares_and_leases_are_whole_tokens),
        cmocka_unit_test(a_lease_gives_what_was_granted_and_then_waits_out_the_shortfall),
        cmocka_unit_test(unused_leased_tokens_expire),
    };

    return cmocka_run_group_tests_name("rate_limit", tests, nullptr, nullptr);
}
