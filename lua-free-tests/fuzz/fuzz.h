/* What each fuzz target defines, and what it may use. One thread. */
#ifndef SK_TESTS_FUZZ_H
#define SK_TESTS_FUZZ_H

#include <assert.h>

#include "core/base/text.h"
#include "core/model/notification.h"
#include "lua-free-tests/unit/samples.h"

/* Runs once: makes what the target needs, and calls fuzz_add_seed for each valid input. */
void fuzz_set_up(void);

/* Parses one input, and asserts what must hold of whatever was accepted. */
void fuzz_run_input(sk_text_t input);

void fuzz_add_seed(sk_text_t input);

/* Seeds with the buffer's contents, and frees it. */
void fuzz_add_seed_buffer(sk_buf_t *input);

/* Ends the open object, asserts that the strict reader accepts it, and frees its buffer. */
void fuzz_expect_json(sk_json_t *json);

/* Asserts that the worker can read `notification`, which nginx would acknowledge. */
void fuzz_expect_readable_notification(const sk_notification_t *notification);

#endif
