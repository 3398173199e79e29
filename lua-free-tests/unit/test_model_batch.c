/*
 * Batch evaluation. A model of Redis runs random reservations and records each command's result.
 * sk_batch_evaluate sees only the final state, and must derive the same results.
 */
#include "lua-free-tests/unit/check.h"

constexpr int ITEM_COUNT = 3;
constexpr int BUYER_COUNT = 40;
constexpr int RESERVATION_COUNT = 6;
constexpr int ENTRIES_MAX = 8;

typedef struct {
    int64_t left[ITEM_COUNT];
    sk_buf_t holds[BUYER_COUNT];
} redis_t;

typedef struct {
    sk_buf_t snapshot;
    sk_buf_t journal;
    size_t buyers[ENTRIES_MAX];
    bool decremented[ENTRIES_MAX];
    uint32_t partial_masks[ENTRIES_MAX];
    bool held[ENTRIES_MAX];
    sk_counters_t after;
} reservation_t;

/* Gives `order` random lines, and decrements each. Returns a bit for each that had stock. */
static uint32_t
decrement_random_lines(redis_t *redis, sk_order_t *order)
{
    uint32_t first_item = get_random_below(ITEM_COUNT);
    uint32_t line_count = 1 + get_random_below(ITEM_COUNT);
    uint32_t mask = 0;

    order->line_count = 0;
    for (uint32_t i = 0; i < line_count; i++) {
        sk_order_line_t line = {(first_item + i) % ITEM_COUNT, .quantity = 1 + get_random_below(3)};
        sk_order_add_line(order, line);
        if (redis->left[line.item] >= line.quantity) {
            redis->left[line.item] -= line.quantity;
            mask |= 1U << i;
        }
    }
    return mask;
}

static void
run_reservation(redis_t *redis, reservation_t *reservation)
{
    sk_batch_entry_t entries[ENTRIES_MAX];
    sk_batch_t batch = {.epoch = 1, .count = 1 + get_random_below(ENTRIES_MAX), .entries = entries};
    sk_counters_t counters = {.left = {redis->left[0], redis->left[1], redis->left[2]}};

    sk_counters_encode(&counters, ITEM_COUNT, &reservation->snapshot);
    for (size_t i = 0; i < batch.count; i++) {
        entries[i] = (sk_batch_entry_t){.order = create_sample_order()};
        sk_order_t *order = &entries[i].order;
        fill_random(order->id.bytes + 8, SK_ID_RANDOM_BYTES);
        reservation->buyers[i] = get_random_below(BUYER_COUNT);

        uint32_t mask = decrement_random_lines(redis, order);
        reservation->decremented[i] = mask == (1U << order->line_count) - 1;
        reservation->partial_masks[i] = reservation->decremented[i] ? 0 : mask;
        reservation->held[i] = redis->holds[reservation->buyers[i]].len == 0;
        if (reservation->held[i]) {
            sk_order_encode(order, &redis->holds[reservation->buyers[i]]);
        }
    }
    sk_batch_encode(&batch, &reservation->journal);
    reservation->after = (sk_counters_t){.left = {redis->left[0], redis->left[1], redis->left[2]}};
}

/* Adds each line's quantity to `units`, indexed by its result. A line to return counts as void. */
static void
evaluate_reservation(const redis_t *redis, reservation_t *reservation, int64_t *units)
{
    sk_text_t holds[ENTRIES_MAX];
    sk_counters_t after;
    sk_batch_t batch;

    assert_true(sk_batch_decode(sk_buf_get_text(&reservation->journal), &batch));
    for (size_t i = 0; i < batch.count; i++) {
        holds[i] = sk_buf_get_text(&redis->holds[reservation->buyers[i]]);
    }
    assert_true(sk_batch_evaluate(&batch, sk_buf_get_text(&reservation->snapshot), holds, &after));
    assert_memory_equal(&after, &reservation->after, sizeof(after));
    for (size_t i = 0; i < batch.count; i++) {
        sk_reservation_e result = batch.entries[i].result;
        assert_int_equal(result == SK_RESERVATION_WON,
                         reservation->decremented[i] && reservation->held[i]);
        assert_int_equal(result == SK_RESERVATION_VOID,
                         reservation->decremented[i] && !reservation->held[i]);
        assert_int_equal(result == SK_RESERVATION_LOST, !reservation->decremented[i]);
        assert_int_equal(batch.entries[i].partial_mask, reservation->partial_masks[i]);
        for (uint32_t line = 0; line < batch.entries[i].order.line_count; line++) {
            bool is_returned = sk_batch_entry_is_partly_reserved(&batch.entries[i], line);
            units[is_returned ? SK_RESERVATION_VOID : result] +=
                batch.entries[i].order.lines[line].quantity;
        }
    }
    sk_batch_free(&batch);
    sk_buf_free(&reservation->journal);
    sk_buf_free(&reservation->snapshot);
}

TEST(evaluation_matches_the_redis_model_and_conserves_stock)
{
    int64_t units[SK_RESERVATION_VOID + 1] = {};
    int64_t decremented_units = 0;

    for (size_t round = 0; round < 3000; round++) {
        redis_t redis = {};
        reservation_t reservations[RESERVATION_COUNT] = {};
        for (size_t item = 0; item < ITEM_COUNT; item++) {
            decremented_units += redis.left[item] = get_random_below(20);
        }
        for (size_t i = 0; i < RESERVATION_COUNT; i++) {
            run_reservation(&redis, &reservations[i]);
        }
        for (size_t i = 0; i < RESERVATION_COUNT; i++) {
            evaluate_reservation(&redis, &reservations[i], units);
        }
        decremented_units -= redis.left[0] + redis.left[1] + redis.left[2];
        assert_int_equal(units[SK_RESERVATION_WON] + units[SK_RESERVATION_VOID], decremented_units);
        for (size_t i = 0; i < BUYER_COUNT; i++) {
            sk_buf_free(&redis.holds[i]);
        }
    }
    assert_true(units[SK_RESERVATION_WON] > 0 && units[SK_RESERVATION_LOST] > 0);
    assert_true(units[SK_RESERVATION_VOID] > 0);
}

TEST(a_snapshot_that_is_missing_or_has_no_mark_is_not_read_as_sold_out)
{
    sk_batch_entry_t entry = {.order = create_sample_order()};
    sk_batch_t batch = {.count = 1, .entries = &entry};
    sk_text_t hold = sk_id_get_bytes(&entry.order.id);
    sk_counters_t after;

    assert_false(sk_batch_evaluate(&batch, (sk_text_t){}, &hold, &after));
    assert_false(
        sk_batch_evaluate(&batch, BYTES("\0\0\0\0\0\0\0\0\0\0\0\x09\0\0\0\x09"), &hold, &after));
    assert_int_equal(entry.result, SK_RESERVATION_UNKNOWN);
}

static bool
can_round_trip(sk_batch_t batch)
{
    sk_buf_t buf = {};

    sk_batch_encode(&batch, &buf);
    bool decoded = sk_batch_decode(sk_buf_get_text(&buf), &batch);
    sk_batch_free(&batch);
    sk_buf_free(&buf);
    return decoded;
}

TEST(a_batch_is_a_bounded_list_of_one_sales_pending_orders)
{
    static sk_batch_entry_t entries[SK_BATCH_MAX + 1];

    for (size_t i = 0; i < SK_COUNT(entries); i++) {
        entries[i].order = create_sample_order();
    }
    assert_true(can_round_trip((sk_batch_t){1, SK_BATCH_MAX, entries}));
    assert_false(can_round_trip((sk_batch_t){1, SK_BATCH_MAX + 1, entries}));
    sk_order_add_line(&entries[3].order, (sk_order_line_t){.item = 0, .quantity = 1});
    entries[3].result = SK_RESERVATION_LOST;
    entries[3].partial_mask = 2;
    assert_true(can_round_trip((sk_batch_t){1, 4, entries}));
    entries[3].partial_mask = 3;
    assert_false(can_round_trip((sk_batch_t){1, 4, entries}));
    entries[2].order.state = SK_ORDER_PAID;
    assert_false(can_round_trip((sk_batch_t){1, 3, entries}));
    entries[1].order.id.bytes[2]++;
    assert_false(can_round_trip((sk_batch_t){1, 2, entries}));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(evaluation_matches_the_redis_model_and_conserves_stock),
        cmocka_unit_test(a_snapshot_that_is_missing_or_has_no_mark_is_not_read_as_sold_out),
        cmocka_unit_test(a_batch_is_a_bounded_list_of_one_sales_pending_orders),
    };

    return cmocka_run_group_tests_name("model_batch", tests, nullptr, nullptr);
}
