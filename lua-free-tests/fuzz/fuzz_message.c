/* Fuzzes what the worker reads back: queued messages and the change log. One thread. */
#include "lua-free-tests/fuzz/fuzz.h"

void
fuzz_set_up(void)
{
    sk_buf_t seed = {};

    add_sample_message(&seed);
    fuzz_add_seed_buffer(&seed);
    add_sample_changes(&seed);
    fuzz_add_seed_buffer(&seed);
}

static bool
rewrite_message(sk_text_t input, sk_buf_t *out)
{
    int64_t sent_at_ms;
    sk_reader_t in = sk_message_open(input, &sent_at_ms);
    sk_part_t part;

    sk_message_begin(out, sent_at_ms);
    while (sk_message_read_part(&in, &part)) {
        assert(sk_part_get_sale(&part) <= SK_SALE_NUMBER_MAX);
        sk_message_append_part(out, &part);
        sk_part_free(&part);
    }
    return sk_wire_is_complete(&in);
}

static bool
rewrite_changes(sk_text_t input, sk_buf_t *out)
{
    sk_change_reader_t reader = {.in.rest = input};
    sk_change_t change;

    while (sk_change_read_next(&reader, &change)) {
        sk_change_append(out, &change);
        if (change.payment != nullptr) {
            sk_buf_t event = {};
            sk_json_t json = sk_json_create_writer(&event);
            sk_json_begin_object(&json, nullptr);
            sk_payment_write_members(&json, change.payment);
            fuzz_expect_json(&json);
        }
    }
    return sk_wire_is_complete(&reader.in);
}

/* Whatever is accepted can be written, and then read and written again without a change. */
static void
expect_stable(bool (*rewrite)(sk_text_t, sk_buf_t *), sk_text_t input, size_t added_bytes)
{
    sk_buf_t first = {};
    sk_buf_t second = {};

    if (rewrite(input, &first) && first.len > 0) {
        assert(rewrite(sk_buf_get_text(&first), &second) && second.len == first.len + added_bytes);
        assert(memcmp(first.data, second.data + added_bytes, first.len) == 0);
    }
    sk_buf_free(&first);
    sk_buf_free(&second);
}

void
fuzz_run_input(sk_text_t input)
{
    const size_t version_bytes = 2; /* a payload's version is read as a change of its own */

    expect_stable(rewrite_message, input, 0);
    expect_stable(rewrite_changes, input, version_bytes);
}
