/* libFuzzer's entry points. Seeds are written to the corpus, which is the last argument. */
#include "lua-free-tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/json_read.h"

static const char *corpus;
static int seed_count;

void
fuzz_add_seed(sk_text_t input)
{
    char path[4096];

    snprintf(path, sizeof(path), "%s/seed-%d", corpus, ++seed_count);
    /* This fails when the argument is a finding to run again, and then no seed is needed. */
    FILE *file = fopen(path, "w");
    if (file != nullptr) {
        fwrite(input.data, 1, input.len, file);
        fclose(file);
    }
}

void
fuzz_add_seed_buffer(sk_buf_t *input)
{
    fuzz_add_seed(sk_buf_get_text(input));
    sk_buf_free(input);
}

void
fuzz_expect_json(sk_json_t *json)
{
    sk_json_end_object(json);
    assert(!json->out->failed &&
           sk_json_extract_fields(sk_buf_get_text(json->out), nullptr, 0, 0) == nullptr);
    sk_buf_free(json->out);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
    corpus = (*argv)[*argc - 1];
    fuzz_set_up();
    return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run_input((sk_text_t){(const char *) data, size});
    return 0;
}

void
fuzz_expect_readable_notification(const sk_notification_t *notification)
{
    sk_buf_t encoded = {};
    sk_notification_t again;

    sk_notification_encode(notification, &encoded);
    sk_reader_t in = {.rest = sk_buf_get_text(&encoded)};
    sk_notification_read(&in, &again);
    assert(sk_wire_is_complete(&in));
    assert(again.amount == notification->amount &&
           strcmp(again.payment, notification->payment) == 0);
    sk_buf_free(&encoded);
}
