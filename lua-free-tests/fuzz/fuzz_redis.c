/* Fuzzes what comes from Redis: every stored value, INFO and redirects. One thread. */
#include "core/protocol/changed_buyers.h"
#include "core/protocol/redis_text.h"
#include "core/protocol/report.h"
#include "lua-free-tests/fuzz/fuzz.h"

void
fuzz_set_up(void)
{
    sk_sale_t sale = create_sample_sale();
    sk_batch_entry_t entries[] = {{.order = create_sample_order()},
                                  {.order = create_sample_order()}};
    sk_buf_t seed = {};

    strcpy(sale.pay_url, "/" SK_PAY_URL_PLACEHOLDERS);
    sk_sale_encode(&sale, &seed);
    fuzz_add_seed_buffer(&seed);
    sk_order_encode(&entries[0].order, &seed);
    fuzz_add_seed_buffer(&seed);
    sk_batch_encode(&(sk_batch_t){.epoch = 1, .count = 2, .entries = entries}, &seed);
    fuzz_add_seed_buffer(&seed);
    sk_order_add_line(&entries[0].order,
                      (sk_order_line_t){.item = 0, .quantity = 1, .amount = 100});
    sk_order_encode(&entries[0].order, &seed);
    fuzz_add_seed_buffer(&seed);
    fuzz_add_seed((sk_text_t){SAMPLE_ORDER_V1, sizeof(SAMPLE_ORDER_V1) - 1});
    sk_counters_encode(&(sk_counters_t){.paid = 1, .left = {2, 3}}, 2, &seed);
    fuzz_add_seed_buffer(&seed);
    sk_report_encode(&(sk_report_t){.reported_at_ms = SAMPLE_NOW_MS, 1, 2, 3, 4, 5}, &seed);
    fuzz_add_seed_buffer(&seed);
    sk_changed_buyers_begin(&seed, 4, 7);
    sk_changed_buyers_add(&seed, "alice");
    fuzz_add_seed_buffer(&seed);
    fuzz_add_seed(sk_text_from_string(sample_info));
    fuzz_add_seed(sk_text_from_string("MOVED 3999 ::1:6381"));
}

/* Whatever was accepted is shown to buyers, so it must make valid JSON. */
static void
check_json(const sk_sale_t *sale, const sk_counters_t *counters, const sk_order_t *order)
{
    sk_buf_t text = {};
    sk_json_t json = sk_json_create_writer(&text);

    sk_json_begin_object(&json, nullptr);
    sk_sale_write_members(&json, sale, counters, SAMPLE_NOW_MS);
    sk_order_write_members(&json, order, sale, SAMPLE_NOW_MS);
    fuzz_expect_json(&json);
}

static void
evaluate_batch(sk_batch_t *batch)
{
    static sk_text_t holds[SK_BATCH_MAX];
    sk_buf_t snapshot = {};

    holds[0] = sk_id_get_bytes(sk_batch_get_id(batch));
    sk_counters_encode(&(sk_counters_t){.left = {2, 3}}, 2, &snapshot);
    assert(sk_batch_evaluate(batch, sk_buf_get_text(&snapshot), holds, &(sk_counters_t){}));
    assert(batch->entries[batch->count - 1].result != SK_RESERVATION_UNKNOWN);
    sk_buf_free(&snapshot);
}

static void
read_values(sk_text_t input)
{
    sk_sale_t sale;
    sk_order_t order;
    sk_counters_t counters;
    sk_batch_t batch;
    sk_report_t report;

    bool has_counters = sk_counters_decode(input, &counters);
    bool has_sale = sk_sale_decode(input, &sale);
    bool has_order = sk_order_decode(input, &order);
    if (has_counters || has_sale || has_order) {
        sale = has_sale ? sale : create_sample_sale();
        order = has_order ? order : create_sample_order();
        order.pay_by_ms |= !has_order;
        check_json(&sale, &counters, &order);
    }
    if (sk_batch_decode(input, &batch)) {
        evaluate_batch(&batch);
    }
    sk_batch_free(&batch);
    assert(!sk_report_decode(input, &report) || report.backlog_age_ms >= 0);
}

static void
read_changed_buyers(sk_text_t input)
{
    sk_buf_t fingerprints = {};
    int64_t applied = 5;

    assert(sk_changed_buyers_read(input, &applied, &fingerprints) ? applied > 5 : applied == 5);
    assert(fingerprints.len % sizeof(uint32_t) == 0);
    sk_buf_free(&fingerprints);
}

void
fuzz_run_input(sk_text_t input)
{
    uint64_t instance;
    char error[SK_PARSE_ERROR_SIZE];
    uint16_t slot;
    sk_host_t owner;

    read_values(input);
    read_changed_buyers(input);
    assert(sk_redis_compute_slot(input) < SK_SLOT_COUNT);
    assert(sk_redis_validate_info(input, &instance, error) != nullptr ||
           (instance > 0 && instance <= INT64_MAX));
    if (sk_redis_parse_moved(input, &(sk_host_t){"sender", 1}, &slot, &owner)) {
        assert(slot < SK_SLOT_COUNT && owner.port != 0 &&
               sk_text_is_plain(sk_text_from_string(owner.name)));
    }
}
